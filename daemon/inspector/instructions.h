/* Decodes as much of a function as a probe needs: where each instruction begins and leads. */
#pragma once

#include "lib/object/object.h"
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

struct instructions {
    VECTOR_FIELDS(struct instruction);
};

bool instruction_decode(const struct object *object, uint64_t address,
                        struct instruction *instruction);

/*
 * Decodes from `begin`, which must begin an instruction. Returns false unless the last one ends at
 * `end` and every jump among them lands on one, as may not be so where there is data between them.
 */
bool instructions_decode(const struct object *object, uint64_t begin, uint64_t end,
                         struct instructions *instructions);

/* NULL unless one begins there. */
struct instruction *instructions_find(const struct instructions *instructions, uint64_t address);

/* Clears `is_doubtful` in all that may run after the one at `address`. */
void instructions_reach(struct instructions *instructions, uint64_t address);
