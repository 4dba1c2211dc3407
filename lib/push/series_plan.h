/* Which labels and types are pushed. A plan owns its strings, and a zeroed one is empty. */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"

/* Pyroscope allows 30, and we add up to six. */
#define SERIES_USER_LABEL_LIMIT 24

struct series_label {
    /* As profiles have it, and as Pyroscope will. */
    char *key;
    char *name;
    /* NULL for one that each sample has its own value of. */
    char *value;
};

struct series_plan {
    VECTOR(struct series_label) labels;
    /* It is made of two other types, so it is sent only when asked for. */
    bool sends_wall;
};

/* Gives the label a legal name that no other has. A later `host` replaces the first. */
void series_plan_add(struct series_plan *plan, const char *key, const char *value);
void series_plan_deinit(struct series_plan *plan);
