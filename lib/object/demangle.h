/* C++ and Rust names as they were written. */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

/* Appends the readable form of `name`, which is `name` itself if it is not mangled. */
void demangle(const char *name, struct buffer *output);
