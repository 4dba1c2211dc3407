/*
 * Follows x86-64 instructions symbolically, as far as they concern the stack: each register is some
 * unknown from the starting point plus a constant. It runs nothing, and reads only the file.
 */
#pragma once

#include <Zydis/Decoder.h>

#include "lib/arch/arch.h"
#include "lib/base/table.h"
#include "lib/object/object.h"

/* Symbols below ARCH_REGISTER_COUNT are the registers' values at the starting point. */
#define SYMBOL_ZERO ARCH_REGISTER_COUNT

#define EMULATOR_STORE_LIMIT 32
#define EMULATOR_CALL_LIMIT 8

struct value {
    uint64_t symbol;
    /* Wraps, as the machine does. */
    uint64_t offset;
};

struct store {
    struct value address;
    struct value content;
};

/* The state along one path. Copy it to follow both sides of a branch. */
struct path {
    uint64_t pc;
    struct value registers[ARCH_REGISTER_COUNT];
    struct store stores[EMULATOR_STORE_LIMIT];
    size_t store_count;
    /* The distinct stack pointers at which it has made calls. */
    struct value calls[EMULATOR_CALL_LIMIT];
    size_t call_count;
    /* What the last instruction compared the stack pointer with, if it did. */
    bool has_compared;
    struct value compared;
};

enum flow {
    FLOW_NEXT,
    FLOW_CALL,
    FLOW_SYSTEM_CALL,
    /* Goes on, or to `target`. */
    FLOW_BRANCH,
    FLOW_JUMP,
    /* Through a pointer at a fixed address, as a call to another library does. */
    FLOW_JUMP_TO_IMPORT,
    FLOW_JUMP_COMPUTED,
    FLOW_RETURN,
    /* A trap, or bytes that are no instruction. */
    FLOW_STOP,
};

struct step {
    enum flow flow;
    uint64_t length;
    uint64_t target;
    /* A bit for each register that it may change. */
    uint32_t written;
    /* For a branch: going on means that the stack pointer equals the path's `compared`. */
    bool tests_stack;
};

struct emulator {
    const struct object *object;
    ZydisDecoder decoder;
    /* Addresses whose contents at the starting point have been read. */
    TABLE(struct value) loads;
    uint64_t unknown_count;
    /*
     * The registers on some real visit to the starting point, or 0. They only tell when addresses
     * based on two registers are the same, as those based on the stack and frame pointers can be.
     */
    uint64_t example[ARCH_REGISTER_COUNT];
};

void emulator_init(struct emulator *emulator, const struct object *object);
void emulator_deinit(struct emulator *emulator);

void path_init(struct path *path, uint64_t pc);

/* Applies one instruction, and moves to the one after it. A return or a jump changes nothing else.
 */
struct step emulator_step(struct emulator *emulator, struct path *path);

/* A value that equals no other. */
struct value emulator_unknown(struct emulator *emulator);

/* What the path would read at an address. */
struct value emulator_load(struct emulator *emulator, const struct path *path,
                           struct value address);

/* Whether a symbol is what memory held at the starting point, and if so, where. */
bool emulator_origin(const struct emulator *emulator, uint64_t symbol, struct value *address);

/* Whether a call ends at `address`. `*target` is where it goes, or 0 if it is indirect. */
bool emulator_follows_call(const struct object *object, uint64_t address, uint64_t *target);

/* Finds the nearest place before `address` that looks as if it sets up a frame pointer. */
bool emulator_find_prologue(const struct object *object, uint64_t address, uint64_t *entry);

bool emulator_is_signal_trampoline(const struct object *object, uint64_t address);

/* Whether this looks like where glibc's makecontext has its function return to. */
bool emulator_is_context_start(const struct object *object, uint64_t address);

static inline bool value_equals(struct value left, struct value right)
{
    return left.symbol == right.symbol && left.offset == right.offset;
}

static inline struct value value_plus(struct value value, int64_t amount)
{
    return (struct value){value.symbol, value.offset + (uint64_t)amount};
}
