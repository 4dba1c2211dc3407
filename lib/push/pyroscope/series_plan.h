/*
 * A plan says which labels and types are pushed. It owns its strings, and a zeroed plan is empty.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/vector.h"

/* Pyroscope allows 30, and we add up to six. */
#define SERIES_USER_LABEL_LIMIT 24

/* Any user can run a program of a new name, and the server allows 5,000 series in all. */
#define SERIES_SERVICE_LIMIT 250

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
    /* How many of a window's services keep their names, or 0 for SERIES_SERVICE_LIMIT. */
    size_t service_limit;
    /* Whether series go in the order of their types rather than of their services. */
    bool is_by_type;
};

/* Gives the label a legal name that no other has. A later `host` replaces the first. */
void series_plan_add(struct series_plan *plan, const char *key, const char *value);
void series_plan_deinit(struct series_plan *plan);

/* The labels that have a value, as in {host="a",env="prod"}, for the caller to free. */
char *series_plan_format_selector(const struct series_plan *plan);

/* One line of JSON, for the caller to free. */
char *series_plan_format(const struct series_plan *plan);

/* Fills a zeroed plan from such a line, or fails with -EBADMSG and leaves it zeroed. */
int series_plan_parse(struct series_plan *plan, const char *text);
