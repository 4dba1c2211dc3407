/*
 * Maps a shim's own memory, and reads memory that may be unmapped without faulting. Any thread may
 * call these functions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zeroed memory that costs nothing until it is touched, or NULL. */
void *memory_map(size_t size);
void memory_unmap(void *memory, size_t size);

/* Whether a word can be read now. For memory that no other thread is about to unmap. */
bool memory_is_readable(uint64_t address);

/* Each shim defines this. If not all of it can be read, the destination is zeroed. */
bool memory_fetch(void *destination, size_t size, uint64_t address);
