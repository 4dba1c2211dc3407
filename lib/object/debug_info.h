/*
 * Reads line numbers from DWARF 4 and 5, and finds inlined functions with libdw. A compilation unit
 * is read when an address first falls in it. libdw frees nothing until it is closed, so
 * debug_info_trim is what bounds the memory.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/object/object.h"
#include "lib/object/source_frame.h"

/* Whole sections are inflated at the start. */
#define DEBUG_INFO_INFLATED_LIMIT (512U << 20)

struct debug_info;

/* Whether the object has DWARF of its own, within the limit. */
bool debug_info_is_in(const struct object *object);

/* The memory that its compressed sections need. */
uint64_t debug_info_inflated_size(const struct object *object);

/* Borrows both objects. `shared` is the file that dwz moved common parts to, or NULL. */
int debug_info_open(const struct object *object, const struct object *shared,
                    struct debug_info **result);
void debug_info_close(struct debug_info *info);

/* Frees what libdw has allocated, but keeps the indexes and the inflated sections. */
void debug_info_trim(struct debug_info *info);

/* Appends the frames at an address, or none. The outermost may have a place but no name. */
void debug_info_describe(struct debug_info *info, uint64_t address, struct source_frames *frames);

/* Appends a name that DWARF spells for such a frame, or returns false. A trim must not come
 * between. */
bool debug_info_spell(const struct source_frame *frame, struct buffer *output);
