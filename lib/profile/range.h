/* Ranges of wall-clock time, in Unix nanoseconds. A range excludes its end. */
#pragma once

#include <stdint.h>

#include "lib/base/vector.h"

struct time_range {
    uint64_t begin;
    uint64_t end;
};

struct range_list {
    VECTOR_FIELDS(struct time_range);
};

/* Sorts them, and makes one of those that touch. */
void range_list_join(struct range_list *list);

/* Appends the parts of `whole` that a joined list leaves out, unless they are below `shortest`. */
void range_list_gaps(const struct range_list *list, struct time_range whole, uint64_t shortest,
                     struct range_list *gaps);

/* The sum of their lengths. */
uint64_t range_list_length(const struct range_list *list);

/* Removes from a list whatever a joined list covers. */
void range_list_subtract(struct range_list *list, const struct range_list *taken);

/* How much time two ranges share. */
uint64_t range_overlap(struct time_range left, struct time_range right);
