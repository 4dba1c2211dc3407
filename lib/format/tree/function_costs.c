#include "lib/format/tree/function_costs.h"

/*
 * A function's total is the value seen between entering its outermost call and leaving it, so that
 * recursion counts once.
 */
struct function_tally *function_tally_add_up(const struct call_tree *tree, bool is_base)
{
    struct function_tally *tallies = NEW_ARRAY(struct function_tally, tree->functions.count);
    AUTO_FREE uint32_t *open_calls = NEW_ARRAY(uint32_t, tree->functions.count);
    AUTO_VECTOR VECTOR(uint32_t) path = {0};
    uint64_t seen = 0;

    for (size_t i = 0;; i++) {
        const struct call_node *node = i < tree->nodes.count ? &tree->nodes.items[i] : NULL;

        while (path.count > (node ? node->depth : 0)) {
            uint32_t left = path.items[--path.count];

            if (--open_calls[left] == 0)
                tallies[left].total_value += seen;
        }
        if (!node)
            return tallies;

        struct function_tally *tally = &tallies[node->function];
        uint64_t value = is_base ? node->base_value : node->self_value;
        if (open_calls[node->function]++ == 0)
            tally->total_value -= seen;
        tally->function = node->function;
        tally->self_value += value;
        tally->self_count += node->self_count;
        seen += value;
        vector_push(&path, node->function);
    }
}
