/*
 * Finds what a function's instructions refer to, so that a reader can get from a runtime's exported
 * functions to what it does not export. Each architecture's directory implements this.
 */
#pragma once

#include "lib/object/object.h"
#include "lib/runtime/thread_local.h"
#include "lib/unwind/range.h"

/* No more of a function than this is read. */
#define REFERENCES_CODE_LIMIT (1U << 20)

enum reference_kind {
    REFERENCE_CALL,
    /* To somewhere outside the function. */
    REFERENCE_JUMP,
    REFERENCE_DATA,
};

struct reference {
    enum reference_kind kind;
    /* For data: how many bytes are read or written. */
    uint32_t size;
    /* An ELF address. */
    uint64_t target;
};

struct references {
    VECTOR_FIELDS(struct reference);
};

/* Appends those whose target is fixed, in order. */
void references_list(const struct object *object, struct code_range function,
                     struct references *references);

/* Appends its conditional jumps, ten times as fast. Bytes that only look like one count too. */
void references_guess_branches(const struct object *object, struct code_range function,
                               struct references *references);

/* Finds the first thread-local word that a short function reads. Its `entry` is an ELF address. */
bool references_find_thread_local(const struct object *object, struct code_range function,
                                  struct thread_local_place *place);
