/* Allocations that abort on failure. Cap a size that comes from input before passing it here. */
#pragma once

#include <stddef.h>

#include "lib/base/macros.h"

#define NEW(type) ((type *)memory_zeroed(1, sizeof(type)))
#define NEW_ARRAY(type, count) ((type *)memory_zeroed((count), sizeof(type)))

__attribute__((returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *source, size_t size);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *memory_format(const char *format, ...);
