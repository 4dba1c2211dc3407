/* Turns a row of DWARF's unwind table into the fixed-size rule that the walker runs. */
#pragma once

#include "lib/unwind/cfi_rows.h"
#include "lib/unwind/rule.h"

/* Whether the row's rule differs from one address to the next, as in a procedure linkage table. */
bool cfi_rule_varies(const struct cfi_row *row);

/* The rule at one address of the row. A row that no rule can express gives RULE_GENERAL. */
struct unwind_rule cfi_rule_from_row(const struct cfi_function *function, const struct cfi_row *row,
                                     uint64_t address);
