/* Filters, sorts and prints the spans of a trace. */
#pragma once

#include "lib/trace/analysis/span_fields.h"

/* About three million spans. With a `top`, only a few more than that are ever held. */
#define SPAN_TABLE_BYTE_LIMIT (1ULL << 30)

struct span_query {
    /* A span that overlaps the range is taken whole. */
    const struct trace_selection *selection;
    /* A span must pass all of them. */
    VECTOR(struct span_filter) filters;
    struct span_field order;
    bool is_smallest_first;
    bool takes_unfinished;
    /* How many to keep, or 0 for all. */
    size_t top;
};

struct span_table {
    const struct trace_header *header;
    VECTOR(struct span_row *) rows;
    /* Those that passed the filters, whether or not they were kept. */
    uint64_t passed;
    /* Of the selected ones, before the filters. */
    uint64_t taken;
    uint64_t unfinished_left_out;
    uint64_t with_losses;
    /* Of the whole trace. */
    uint64_t stray_ends;
};

/*
 * Reads to the end, and logs any failure. It fails with -EINVAL if a filter or the order names an
 * argument that no span has. The table borrows the reader's header. Call span_table_deinit anyway.
 */
int span_table_init(struct span_table *table, struct trace_reader *reader,
                    const struct span_query *query);
void span_table_deinit(struct span_table *table);

bool span_table_has_unknown_time(const struct span_table *table);

void span_table_print(const struct span_table *table, FILE *output);
void span_table_print_json(const struct span_table *table, FILE *output);
