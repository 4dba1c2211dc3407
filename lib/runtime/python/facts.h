/* What an inspector finds out about a file that holds a CPython interpreter. Plain data. */
#pragma once

#include "lib/runtime/python/layout.h"

/* Places are offsets in the file. Data is placed as if it lay in the eval loop's segment. */
struct python_facts {
    /* A PY_VERSION_HEX, or 0 if this is no interpreter. Before 3.11 it has no patch level. */
    uint32_t version;
    uint16_t is_walkable;
    uint16_t is_free_threaded;
    uint64_t runtime;
    uint64_t code_type;
    /* The eval loop, and the part that an optimizer moved away from it. */
    struct python_range loop;
    struct python_range cold_loop;
    /* PyEval_EvalFrameEx, which does nothing but call it. */
    struct python_range wrapper;
    /* From 3.15, what the eval loop enters its JIT's code through, if that has a symbol. */
    struct python_range jit_entry;
    struct python_layout layout;
};

/* Stands for every version that is too old to tell apart. */
#define PYTHON_VERSION_OLD 1
