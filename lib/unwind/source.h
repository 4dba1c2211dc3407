/*
 * Gathers all the unwind information in one file, and compiles it into chunks (rule.h) on demand.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/object/go_table.h"
#include "lib/object/symbols.h"
#include "lib/unwind/cfi_rows.h"
#include "lib/unwind/chunk.h"

/* A rule that was worked out for some ELF addresses. */
struct learned_rule {
    uint64_t begin;
    uint64_t end;
    struct unwind_rule rule;
};

struct source_chunk {
    struct chunk chunk;
    /* The source's `revision` when this was compiled. */
    uint64_t revision;
    /* For the owner. It is 0 whenever the chunk has been compiled anew. */
    uint32_t mark;
};

/* Borrows the object, which is NULL for a file that is not ELF. Offsets are file offsets. */
struct unwind_source {
    struct object *object;
    struct cfi_table eh_frame;
    /* Read when it is first needed, since it may be large and compressed. */
    struct cfi_table debug_frame;
    bool has_read_debug_frame;
    struct go_table go;
    /* Functions that have no callers, whatever their CFI says. Found with the first chunk. */
    struct symbol_list outermost;

    VECTOR(struct learned_rule) learned;
    uint64_t revision;
    unsigned doubt_count;

    /* By number, struct source_chunk. */
    struct map chunks;
    size_t chunk_bytes;
};

void unwind_source_init(struct unwind_source *source, struct object *object);
void unwind_source_deinit(struct unwind_source *source);

/* The chunk that has the rule for an offset, or NULL if that has to be compiled first. */
struct source_chunk *unwind_source_cached(const struct unwind_source *source, uint64_t offset);

/* The same, compiling it if need be. */
struct source_chunk *unwind_source_chunk(struct unwind_source *source, uint64_t offset);

/* Adds a rule for ELF addresses. It applies only where the file itself says nothing. */
void unwind_source_learn(struct unwind_source *source, uint64_t begin, uint64_t end,
                         const struct unwind_rule *rule);

/* The function that covers an offset, or -ENOENT. Its bounds are ELF addresses. */
int unwind_source_find_function(struct unwind_source *source, uint64_t offset,
                                struct cfi_function *function);

/* Leaves `rows` at the row for an offset. */
int unwind_source_find_row(struct unwind_source *source, uint64_t offset,
                           struct cfi_function *function, struct cfi_rows *rows);
