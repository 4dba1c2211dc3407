/* Computes how each function's cost differs between a profile and its base. */
#pragma once

#include "lib/format/tree/call_tree.h"

struct function_change {
    const char *name;
    /* A total counts a stack once, however often the function is in it. The base's are scaled. */
    double self_value;
    double total_value;
    double base_self_value;
    double base_total_value;
    /* In percentage points, each side being a share of its own whole. */
    double self_growth;
    double total_growth;
};

struct change_list {
    VECTOR_FIELDS(struct function_change);
};

/* Lists every function, with the greatest change in self value first. It borrows the names. */
void changes_find(const struct comparison *comparison, struct change_list *changes);

/* The text format of a difference. */
void changes_write_table(const struct report *report, struct buffer *output);
