/*
 * Encodes the arguments that a probe captured as an event's data. Each has a type, name and value.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

/* Stored in files. */
enum trace_argument_type {
    TRACE_ARGUMENT_SIGNED = 0,
    TRACE_ARGUMENT_UNSIGNED = 1,
    TRACE_ARGUMENT_POINTER = 2,
    /* Any bytes but 0, so not always UTF-8. */
    TRACE_ARGUMENT_STRING = 3,
    /* Its memory could not be read. */
    TRACE_ARGUMENT_UNREADABLE = 4,
    TRACE_ARGUMENT_TYPE_COUNT,
};

/* It borrows its strings. */
struct trace_argument {
    enum trace_argument_type type;
    const char *name;
    uint64_t number;
    const char *text;
};

void trace_argument_append(struct buffer *data, const struct trace_argument *argument);

/* Returns false at the end, and on failure, which the cursor then shows. */
bool trace_argument_next(struct cursor *data, struct trace_argument *argument);

/* The name need not be terminated. */
bool trace_argument_find(struct cursor arguments, const char *name, size_t length,
                         struct trace_argument *argument);
