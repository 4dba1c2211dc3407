/*
 * Reads the tables that Go 1.18 and later keep for their own tracebacks (.gopclntab): functions,
 * frame sizes, lines and inlining. The bytes are untrusted, and borrowed from the object.
 */
#pragma once

#include "lib/object/object.h"
#include "lib/object/source_frame.h"

enum go_flag {
    GO_FLAG_TOP_FRAME = 1,
    GO_FLAG_WRITES_SP = 2,
};

/* A zeroed table is empty. */
struct go_table {
    /* From Go 1.20, records also give the line on which a function starts. */
    bool has_start_lines;
    size_t function_count;
    uint64_t text;
    struct cursor names;
    struct cursor units;
    struct cursor files;
    struct cursor values;
    struct cursor functions;
    /* Where inline trees are. Empty if that could not be found. */
    struct cursor function_data;
};

struct go_function {
    uint64_t begin;
    uint64_t end;
    const char *name;
    uint32_t start_line;
    uint8_t flags;
    uint32_t unit;
    /* Offsets of tables of values, or 0. */
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t inline_indices;
    uint32_t inline_tree;
};

/* Runs through a table that gives a value for each address of a function. */
struct go_values {
    /* After go_values_next: the value, which holds from the last `end` up to this one. */
    int32_t value;
    uint64_t end;

    struct cursor bytes;
    bool has_begun;
};

/* Leaves the table empty for anything but a Go program of a known version. */
void go_table_init(struct go_table *table, const struct object *object);

/* The index of the last function that begins at or before `address`, else 0. */
size_t go_table_search(const struct go_table *table, uint64_t address);
bool go_table_get(const struct go_table *table, size_t index, struct go_function *function);

struct go_values go_values_at(const struct go_table *table, const struct go_function *function,
                              uint32_t offset);
bool go_values_next(struct go_values *values);

/* The value at one address, or -1 if the table has none. */
int32_t go_table_value_at(const struct go_table *table, const struct go_function *function,
                          uint32_t offset, uint64_t address);

/* Appends the frames at an address. Returns false if that is not Go code. */
bool go_table_describe(const struct go_table *table, uint64_t address,
                       struct source_frames *frames);
