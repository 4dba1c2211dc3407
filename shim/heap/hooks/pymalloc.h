/*
 * Samples the objects that CPython allocates without malloc, by wrapping its allocators through its
 * own interface for that. The memory that those get from malloc or mmap is then not counted again.
 */
#pragma once

#include <stdbool.h>

/*
 * Call for each anonymous mapping, from any thread. Returns true if it is the first of an
 * interpreter that is starting. By then that has chosen its allocators, so they are wrapped.
 */
bool pymalloc_takes_mapping(const void *caller);
