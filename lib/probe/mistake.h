/* Reports an error in a probe definition, with a caret under the place. */
#pragma once

#include "lib/probe/definition.h"

/* Returns false, for a parser to pass on. */
PRINTF_LIKE(3)
bool probe_mistake_set(struct probe_mistake *mistake, size_t at, const char *format, ...);

/* Appends two lines: the text, or the part of it around `at`, and a caret under that place. */
void probe_mistake_draw(const char *text, size_t at, struct buffer *lines);

/* To standard error. */
void probe_mistake_show(const struct probe_definition *definition,
                        const struct probe_mistake *mistake);

/* Shows a message in the same way, and evaluates to `code`. */
#define probe_error(code, definition, at, ...) \
    ({ \
        int shown_code = (code); \
        struct probe_mistake shown_mistake; \
        probe_mistake_set(&shown_mistake, at, __VA_ARGS__); \
        probe_mistake_show(definition, &shown_mistake); \
        shown_code; \
    })

/* The code for a definition that is at fault, where the host is not. */
#define PROBE_MISTAKEN (-EDOM)
