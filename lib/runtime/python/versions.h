/*
 * The struct layouts of each CPython version. `make test-pythons` checks them against its headers.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/runtime/python/layout.h"

#define PYTHON_OLDEST_MINOR 8
#define PYTHON_NEWEST_MINOR 15

/* `version` is a PY_VERSION_HEX. `runtime` starts at _PyRuntime, which describes 3.13 and later. */
bool python_layout_for(uint32_t version, struct cursor runtime, struct python_layout *layout,
                       bool *is_free_threaded);
