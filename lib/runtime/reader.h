/*
 * The interface for the half of a language runtime's support that parses a tenant's files and
 * memory. Only an inspector calls it. runtime.h has the other half.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/runtime/frames.h"
#include "lib/unwind/source.h"

/* A zeroed one is empty. */
struct runtime_function {
    /* UTF-8, with no terminator. */
    struct buffer name;
    struct buffer file;
    uint32_t first_line;
    /* It is the runtime's own, and its frames are not to be shown. */
    bool is_hidden;
    /* Ascending. */
    VECTOR(struct runtime_line) lines;
};

/* Every member must be set. */
struct runtime_reader {
    /* Returns whether the file holds this runtime. If so, it fills in all but `runtime`. */
    bool (*recognise)(const struct unwind_source *source, struct runtime_facts *facts);
    /* Takes the bytes of a function_record. */
    void (*decode)(struct cursor bytes, struct runtime_function *function);
    /* The runtime's frames stand for these functions where they are inlined. It ends with NULL. */
    const char *const *hidden_names;
};

#define READER_DECLARATION(X, ID, prefix, ...) extern const struct runtime_reader prefix##_reader;
RUNTIMES(READER_DECLARATION, )

struct runtime_facts runtime_recognise(const struct unwind_source *source);

/* An unknown runtime's function has no name. */
void runtime_decode(uint32_t runtime, struct cursor bytes, struct runtime_function *function);
void runtime_function_deinit(struct runtime_function *function);

bool runtime_hides_inlined(const char *name);
