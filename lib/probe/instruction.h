/* Decodes one instruction as far as probes need. Each architecture's directory implements this. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/probe/site.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_NOTHING,
    INSTRUCTION_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_JUMP,
    INSTRUCTION_INDIRECT_JUMP,
    /* One that a compiler has made for a switch, and so stays within its function. */
    INSTRUCTION_TABLE_JUMP,
    INSTRUCTION_TRAP,
};

struct instruction {
    uint64_t address;
    /* Of a jump. */
    uint64_t target;
    /* Of an indirect one. */
    struct probe_operand operand;
    /* As located_site has it. */
    uint16_t pushes;
    uint8_t length;
    uint8_t kind;
    /* A jump's condition code, or PROBE_ALWAYS. */
    uint8_t condition;
    bool can_be_probed;
    /* Nothing leads here, so it may be data. */
    bool is_doubtful;
};

enum jump_clue {
    CLUE_NONE,
    CLUE_TABLE,
    CLUE_POINTER,
};

/* `code` lies at `address`. */
bool instruction_decode(struct cursor code, uint64_t address, struct instruction *instruction);

/* What an instruction shortly before an indirect jump tells about where its target comes from. */
enum jump_clue instruction_judge_jump(struct cursor earlier, const struct instruction *jump);

/* Whether a jump may land just past this instruction's first byte. */
bool instruction_may_skip_byte(struct cursor code);

/*
 * Moves `*offset` on to the next bytes that would be a direct call of `function`. They may be a
 * part of other instructions. `code` lies at `address`.
 */
bool instruction_find_call(struct cursor code, uint64_t address, uint64_t function, size_t *offset);
