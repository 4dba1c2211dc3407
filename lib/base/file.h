/* Whole-file reads and writes. */
#pragma once

#include "lib/base/buffer.h"

/* Appends what is left of a descriptor. Fails with -EFBIG past `limit` bytes. */
int file_read_all(int descriptor, size_t limit, struct buffer *contents);

/* The same for the path that `format` gives. */
PRINTF_LIKE(3) int file_read(struct buffer *contents, size_t limit, const char *format, ...);

int file_write_all(int descriptor, const void *bytes, size_t size);

/* Makes it, for this user alone, and any parents. Returns a descriptor if it can be written to. */
int file_make_directory(const char *path);

/* Returns a descriptor for a copy of the bytes that nobody can change. */
int file_create_sealed(const char *name, const void *bytes, size_t size);

/* Opens /dev/null on any of descriptors 0 to 2 that is closed, so that no socket takes its place.
 */
void file_fill_standard_descriptors(void);
