#include "lib/format/tree/function_costs.h"

/*
 * A function's total is the value seen between entering its outermost call and leaving it, so that
 * recursion counts once.
 */
struct function_cost *function_costs_add_up(const struct call_tree *tree, bool is_base)
{
    struct function_cost *costs = NEW_ARRAY(struct function_cost, tree->functions.count);
    AUTO_FREE uint32_t *open_calls = NEW_ARRAY(uint32_t, tree->functions.count);
    AUTO_VECTOR VECTOR(uint32_t) path = {0};
    uint64_t seen = 0;

    for (size_t i = 0;; i++) {
        const struct call_node *node = i < tree->nodes.count ? &tree->nodes.items[i] : NULL;

        while (path.count > (node ? node->depth : 0)) {
            uint32_t left = path.items[--path.count];

            if (--open_calls[left] == 0)
                costs[left].total_value += seen;
        }
        if (!node)
            return costs;

        struct function_cost *cost = &costs[node->function];
        uint64_t value = is_base ? node->base_value : node->self_value;
        if (open_calls[node->function]++ == 0)
            cost->total_value -= seen;
        cost->function = node->function;
        cost->self_value += value;
        cost->self_count += node->self_count;
        seen += value;
        vector_push(&path, node->function);
    }
}
