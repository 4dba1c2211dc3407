/* Collects the results of `smolder doctor`'s checks, and prints them as a table or as JSON. */
#pragma once

#include "lib/base/buffer.h"

enum verdict {
    VERDICT_OK,
    /* Not tried, or not there, and profiling does not need it. */
    VERDICT_ABSENT,
    /* Profiling works, but with less. */
    VERDICT_LIMITED,
    VERDICT_FAILED,
};

struct finding {
    const char *subject;
    enum verdict verdict;
    char *text;
    /* NULL if there is nothing to do. */
    char *remedy;
};

struct findings {
    VECTOR_FIELDS(struct finding);
};

void findings_deinit(struct findings *findings);

/* The subject must outlive the findings. */
PRINTF_LIKE(5)
void findings_add(struct findings *findings, const char *subject, enum verdict verdict,
                  const char *remedy, const char *format, ...);

void findings_print_table(const struct findings *findings);
void findings_print_json(const struct findings *findings);
