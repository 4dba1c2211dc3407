/*
 * The lines and file names of one compilation unit. libdw keeps ten times as much for a unit, and
 * frees it only with the whole file, so what is needed is copied out.
 */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/buffer.h"

struct line_row {
    uint64_t address;
    uint32_t line;
    /* An index into `files`, or past their end where the code before this address has ended. */
    uint32_t file;
};

/* A zeroed one is empty. */
struct line_table {
    VECTOR(struct line_row) rows;
    /* Offsets into `names`. */
    VECTOR(size_t) files;
    struct buffer names;
};

/* Returns how many rows libdw has read. */
size_t line_table_read(struct line_table *table, Dwarf_Die *unit);
void line_table_deinit(struct line_table *table);

/* NULL if no row covers the address. */
const struct line_row *line_table_find(const struct line_table *table, uint64_t address);

/* NULL if there is none with that index. */
const char *line_table_file(const struct line_table *table, uint64_t index);
