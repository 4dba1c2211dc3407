/* Decodes what the walker has copied for a Ruby method, block or C function. */
#pragma once

#include "lib/base/cursor.h"
#include "lib/runtime/function.h"

void ruby_decode(struct cursor bytes, struct runtime_function *function);
