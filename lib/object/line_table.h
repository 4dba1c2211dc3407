/*
 * Finds the source line of an address in one compilation unit. libdw would allocate and sort every
 * row, which would take half of symbolization's time and most of its memory. This table keeps only
 * an occasional row, and runs the line program onward from the nearest one.
 */
#pragma once

#include "lib/object/line_program.h"

/* Code whose rows ascend. */
struct line_stretch {
    struct line_row first;
    uint64_t end;
    /* Of the instructions for its other rows. */
    size_t offset;
    size_t size;
};

/* A zeroed one is empty. */
struct line_table {
    struct line_program program;
    VECTOR(struct line_stretch) stretches;
};

/* Borrows the sections. */
void line_table_init(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset);
void line_table_deinit(struct line_table *table);

/*
 * Returns false if no row covers the address, or if functions that were folded into one disagree on
 * it. Of one function's rows at an address, the last holds.
 */
bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row);
