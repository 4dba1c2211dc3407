/*
 * Reads the buffer of one process's heap shim (layout.h). The process may write anything there at
 * any time, so all of it is copied before it is examined, and none of it is mapped.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/heap/layout.h"

struct heap_reader {
    /* -1 if it is not open. */
    int file;
    uint64_t size;
    uint64_t inode;
};

static inline bool heap_is_buffer_size(uint64_t size)
{
    return size >= HEAP_SMALLEST_BUFFER && size <= HEAP_LARGEST_BUFFER && (size & (size - 1)) == 0;
}

/*
 * Takes the descriptor, unless it fails: with -EPROTO for another version's, with -ECHILD for that
 * of a process other than `own_pid`, and with -EBADMSG for what is no such buffer.
 */
int heap_reader_open(int descriptor, uint32_t own_pid, struct heap_reader *reader);
void heap_reader_close(struct heap_reader *reader);

/* Lets a shim go on that is waiting for its reader. It can hang. */
void heap_reader_acknowledge(const struct heap_reader *reader, enum heap_reading reading);

/* Returns false, and zeroes it, if it makes no sense. */
bool heap_reader_header(const struct heap_reader *reader, struct heap_header *header);

bool heap_reader_sites(const struct heap_reader *reader, size_t first, size_t count,
                       struct heap_site *sites);

/* These copy a definition into `bytes`, and return it, or NULL if it makes no sense. */
const struct shim_path *heap_reader_path(const struct heap_reader *reader, uint32_t offset,
                                         struct buffer *bytes);
const struct shim_code *heap_reader_code(const struct heap_reader *reader, uint32_t offset,
                                         struct buffer *bytes);

/* For each Python frame of a path that has been read, the offset of its code. */
static inline const uint32_t *heap_path_code_offsets(const struct shim_path *path)
{
    return (const uint32_t *)(shim_path_python(path) + path->python_count);
}
