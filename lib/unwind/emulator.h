/*
 * The state for executing code symbolically, as far as it affects the stack. Each register's value
 * is a symbol, such as an unknown value at the starting point, plus a constant. follower.h applies
 * instructions to this state.
 */
#pragma once

#include "lib/arch/arch.h"
#include "lib/base/hash/table.h"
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

struct emulator {
    const struct object *object;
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

/* It may be forgotten if the path has made many. */
void path_store(struct path *path, struct value address, struct value content, bool is_push);

void path_note_call(struct path *path);

/* A value that equals no other. */
struct value emulator_unknown(struct emulator *emulator);

/* What the path would read at an address. */
struct value emulator_load(struct emulator *emulator, const struct path *path,
                           struct value address);

/* Whether a symbol is what memory held at the starting point, and if so, where. */
bool emulator_origin(const struct emulator *emulator, uint64_t symbol, struct value *address);

static inline bool value_equals(struct value left, struct value right)
{
    return left.symbol == right.symbol && left.offset == right.offset;
}

static inline struct value value_plus(struct value value, int64_t amount)
{
    return (struct value){value.symbol, value.offset + (uint64_t)amount};
}
