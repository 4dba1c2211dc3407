/* Symbolizes an object's code from the best source that it has: Go's tables, DWARF, or symbols. */
#pragma once

#include "lib/object/debug_info.h"
#include "lib/object/go_table.h"
#include "lib/object/symbol_index.h"

struct object_names {
    /* Borrowed. */
    const struct go_table *go;
    /* Owned, or NULL: the file with the debug information, dwz's file, and MiniDebugInfo. */
    struct object *debug;
    struct object *shared;
    struct object *embedded;

    struct symbol_index symbols;
    bool has_full_table;
    struct debug_info *info;
    bool has_tried_info;
};

/* Takes `debug` and `shared`, which may be NULL. `debug` may be another view of the object itself.
 */
void object_names_init(struct object_names *names, const struct object *object,
                       const struct go_table *go, struct object *debug, struct object *shared);
void object_names_deinit(struct object_names *names);

/*
 * Appends the frames at an address, or none. `function_start` is where its CFI begins, or 0.
 * DWARF can be slow, so it is read only if asked for.
 */
void object_names_describe(struct object_names *names, uint64_t address, uint64_t function_start,
                           bool reads_dwarf, struct source_frames *frames);
