/* Reads memory that may be unmapped, without faulting. Any thread may call these functions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* Whether a word can be read now. For memory that no other thread is about to unmap. */
bool memory_is_readable(uint64_t address);

/*
 * Has the kernel copy the pieces one after another, which is safe whatever other threads do.
 * Returns how many bytes were copied before the first that could not be.
 */
size_t memory_gather(void *destination, size_t size, const struct iovec *pieces, size_t count);

/* The same for one piece. If not all of it can be read, the destination is zeroed. */
bool memory_fetch(void *destination, size_t size, uint64_t address);
