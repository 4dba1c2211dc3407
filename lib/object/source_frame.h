/* The result of symbolizing one address: a function, and the functions inlined into it. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

#define SOURCE_FRAME_LIMIT 256

struct debug_info;

/* The strings are borrowed from the object, and are NULL where unknown. */
struct source_frame {
    const char *name;
    /* A relative `file` starts from `directory`, and that from `root`. */
    const char *root;
    const char *directory;
    const char *file;
    uint32_t line;
    uint32_t start_line;
    /* The function's DWARF entry, if that can give a better name than one that is not demangled. */
    struct debug_info *info;
    void *entry;
};

/* Innermost first. */
struct source_frames {
    VECTOR_FIELDS(struct source_frame);
};
