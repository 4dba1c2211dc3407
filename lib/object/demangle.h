/* Demangles C++, Rust and D names. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/*
 * Appends the readable form of `name`, cut at STRING_LIMIT bytes. If there is none, it appends
 * `name` and returns false.
 */
bool demangle(const char *name, struct buffer *output);

/* Whether a name begins as mangled ones do. */
bool demangle_is_mangled(const char *name);
