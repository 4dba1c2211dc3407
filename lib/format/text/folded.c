/* Folded stacks: "root;...;leaf VALUE", one a line. A difference has "BASE NEW" for the value. */
#include "lib/format/text/folded.h"

#include "lib/format/common/amount.h"
#include "lib/format/text/folded_reader.h"
#include "lib/format/tree/call_tree.h"

void folded_append_name(struct buffer *line, const char *name)
{
    size_t start = line->count;

    buffer_append_printable(line, name);
    for (size_t i = start; i < line->count; i++) {
        if (line->items[i] == ';')
            line->items[i] = ':';
    }
}

/* "worker 2 5" could be a difference. Readers take a file for one if every line could. */
static bool could_pass_for_difference(const struct profile *profile, const struct call_tree *tree)
{
    AUTO_BUFFER struct buffer name = {0};

    vector_for_each(&tree->nodes, node) {
        if (node->self_value == 0)
            continue;

        name.count = 0;
        vector_push(&name, ';');
        folded_append_name(&name,
                           profile_string(profile, tree->functions.items[node->function].name));
        if (!folded_ends_in_count(buffer_text(&name)))
            return false;
    }
    return true;
}

void format_write_folded(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_CALL_TREE struct call_tree tree;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_VECTOR VECTOR(size_t) length_at_depth = {0};
    uint64_t unit_scale = MAXIMUM(report->unit_scale, 1UL);
    uint64_t seen = 0;

    comparison_init(&comparison, report, false);
    call_tree_init(&tree, &comparison);
    vector_push(&length_at_depth, 0);

    bool sets_counts_apart = !report->base && could_pass_for_difference(comparison.profile, &tree);
    vector_for_each(&tree.nodes, node) {
        line.count = length_at_depth.items[node->depth];
        if (node->depth > 0)
            vector_push(&line, ';');
        folded_append_name(
            &line, profile_string(comparison.profile, tree.functions.items[node->function].name));

        length_at_depth.count = node->depth + 1;
        vector_push(&length_at_depth, line.count);

        if (node->self_value == 0 && node->base_value == 0)
            continue;
        if (!comparison_drain(&comparison))
            break;

        /* Readers pass over an empty frame. */
        if (folded_is_comment(buffer_text(&line)))
            vector_push(output, ';');
        buffer_append(output, line.items, line.count);
        if (sets_counts_apart)
            vector_push(output, ' ');

        uint64_t base = comparison_scale_base(&comparison, node->base_value / unit_scale, &seen);
        if (report->base)
            buffer_format(output, " %s", amount_format_exactly(base, comparison.unit).text);
        buffer_format(output, " %s\n",
                      amount_format_exactly(node->self_value / unit_scale, comparison.unit).text);
    }
}

static double estimate_size(const struct profile *profile)
{
    AUTO_FREE double *by_symbol = NEW_ARRAY(double, profile->symbols.count);
    AUTO_FREE double *by_stack = NEW_ARRAY(double, profile->stacks.count);
    double size = 0;

    profile_for_each(&profile->symbols, symbol)
        by_symbol[symbol - profile->symbols.items] =
            by_symbol[symbol->caller] + (double)strlen(profile_string(profile, symbol->name)) + 1;
    profile_for_each(&profile->stacks, stack)
        by_stack[stack - profile->stacks.items] =
            by_stack[stack->parent] + by_symbol[profile->frames.items[stack->frame].symbol];
    profile_for_each(&profile->totals, total)
        size += by_stack[total->stack];
    return size;
}

double folded_estimate_size(const struct report *report)
{
    return estimate_size(report->profile) + (report->base ? estimate_size(report->base) : 0);
}
