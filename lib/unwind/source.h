/* Everything that one file says about unwinding, and the compiler from that to chunks. */
#pragma once

#include "lib/object/object.h"
#include "lib/unwind/cfi_rows.h"
#include "lib/unwind/chunk.h"

/* Borrows the object. Functions take and give file offsets. */
struct unwind_source {
    struct object *object;
    struct cfi_table eh_frame;
    /* Read when it is first needed, since it may be large and compressed. */
    struct cfi_table debug_frame;
    bool has_read_debug_frame;
};

void unwind_source_init(struct unwind_source *source, struct object *object);
void unwind_source_deinit(struct unwind_source *source);

void unwind_source_compile(struct unwind_source *source, uint32_t number, struct chunk *chunk);

/* The function that covers an offset, or -ENOENT. Its bounds are ELF addresses. */
int unwind_source_find_function(struct unwind_source *source, uint64_t offset,
                                struct cfi_function *function);

/* Leaves `rows` at the row for an offset. */
int unwind_source_find_row(struct unwind_source *source, uint64_t offset,
                           struct cfi_function *function, struct cfi_rows *rows);
