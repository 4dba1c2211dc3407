/* Adds up each function's self and total cost over the whole of a call tree. */
#pragma once

#include "lib/format/tree/call_tree.h"

struct function_cost {
    uint32_t function;
    uint64_t self_value;
    uint64_t self_count;
    uint64_t total_value;
};

/* By function, of the profile or of its base. For the caller to free. */
struct function_cost *function_costs_add_up(const struct call_tree *tree, bool is_base);
