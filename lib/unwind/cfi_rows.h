/* Runs one function's CFI instructions, giving the rows of its unwind table in order. */
#pragma once

#include "lib/arch/arch.h"
#include "lib/unwind/cfi_table.h"

#define CFI_COLUMN_COUNT (ARCH_REGISTER_COUNT + 1)
#define CFI_REMEMBER_LIMIT 16

/* Where the caller's value of a register is. */
enum cfi_place {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET,
    CFI_IS_OFFSET,
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION,
    CFI_IS_EXPRESSION,
};

struct cfi_column {
    enum cfi_place place;
    /* An offset from the CFA, or a register's number. */
    int64_t value;
    struct cursor expression;
};

struct cfi_row {
    /* If the expression is not empty, it gives the CFA in place of the register and offset. */
    uint64_t cfa_register;
    int64_t cfa_offset;
    struct cursor cfa_expression;
    struct cfi_column columns[CFI_COLUMN_COUNT];
};

struct cfi_rows {
    /* After cfi_rows_next: the row, and the addresses that it holds for. */
    struct cfi_row row;
    uint64_t begin;
    uint64_t end;

    const struct cfi_function *function;
    struct cursor instructions;
    uint64_t location;
    struct cfi_row initial;
    struct cfi_row remembered[CFI_REMEMBER_LIMIT];
    size_t remembered_count;
};

void cfi_rows_init(struct cfi_rows *rows, const struct cfi_function *function);

/* Returns 1 for a row, 0 at the end of the function, or -EBADMSG. */
int cfi_rows_next(struct cfi_rows *rows);

/* Starts, and runs on to the row for an address in the function. Returns 0 or -EBADMSG. */
int cfi_rows_find(struct cfi_rows *rows, const struct cfi_function *function, uint64_t address);
