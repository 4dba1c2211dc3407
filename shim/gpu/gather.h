/* Reads memory that other threads may be unmapping. Any thread may call this. */
#pragma once

#include <sys/uio.h>

#include "shim/common/memory.h"

/*
 * Has the kernel copy the pieces one after another, which is safe whatever other threads do.
 * Returns how many bytes were copied before the first that could not be.
 */
size_t memory_gather(void *destination, size_t size, const struct iovec *pieces, size_t count);
