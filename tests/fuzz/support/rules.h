/* Helpers for harnesses whose parser produces unwind rules. */
#pragma once

#include "lib/unwind/source.h"

/* Requires a rule to have nothing that the walker would take as an index and get wrong. */
void fuzz_check_rule(const struct unwind_rule *rule);

/* Requires the layout that rule.h describes. */
void fuzz_check_chunk(const uint32_t *words, size_t word_count, uint32_t row_count);
