#include "lib/format/tree/changes.h"

#include <math.h>

#include "lib/format/common/amount.h"
#include "lib/format/tree/function_costs.h"
#include "lib/profile/waits/restack.h"

static double growth(const struct comparison *comparison, uint64_t base, uint64_t value)
{
    double base_share = base ? (double)base / (double)comparison->base_total : 0;

    return 100 * ((value ? (double)value / (double)comparison->total : 0) - base_share);
}

static int compare_changes(const void *left, const void *right)
{
    const struct function_change *first = left;
    const struct function_change *second = right;
    int order = COMPARE(fabs(second->self_value - second->base_self_value),
                        fabs(first->self_value - first->base_self_value));

    if (order == 0)
        order = COMPARE(fabs(second->total_value - second->base_total_value),
                        fabs(first->total_value - first->base_total_value));
    return order ? order : strcmp(first->name, second->name);
}

void changes_find(const struct comparison *comparison, struct change_list *changes)
{
    AUTO_CALL_TREE struct call_tree tree;

    call_tree_init(&tree, comparison);
    AUTO_FREE struct function_cost *now = function_costs_add_up(&tree, false);
    AUTO_FREE struct function_cost *base = function_costs_add_up(&tree, true);

    for (size_t i = 1; i < tree.functions.count; i++) {
        struct function_change change = {
            .name = profile_string(comparison->profile, tree.functions.items[i].name),
            .self_value = (double)now[i].self_value,
            .total_value = (double)now[i].total_value,
            .base_self_value = (double)base[i].self_value * comparison->base_scale,
            .base_total_value = (double)base[i].total_value * comparison->base_scale,
            .self_growth = growth(comparison, base[i].self_value, now[i].self_value),
            .total_growth = growth(comparison, base[i].total_value, now[i].total_value),
        };

        if (tree.functions.items[i].kind != CALL_TREE_PROCESS)
            vector_push(changes, change);
    }
    vector_sort(changes, compare_changes);
}

static void write_change(double base, double value, double points, const char *unit,
                         struct buffer *output)
{
    /* Scaling leaves a trace in the last digits. */
    double change = fabs(value - base) > 1e-9 * value ? value - base : 0;
    AUTO_FREE char *amount =
        change ? memory_format("%s%s", change > 0 ? "+" : "", amount_format(change, unit).text)
               : memory_copy_string("0");

    buffer_format(output, "%12s %12s %12s %+7.2f  ", amount_format(base, unit).text,
                  amount_format(value, unit).text, amount, fabs(points) < 0.005 ? 0 : points);
}

void changes_write_table(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;
    AUTO_VECTOR struct change_list changes = {0};

    comparison_init(&comparison, report, true);
    if (comparison_has_causes(&comparison))
        comparison_replace_profile(&comparison, profile_blame_own_code(comparison.profile));
    changes_find(&comparison, &changes);

    report_describe(report, &comparison, "# ", output);
    buffer_format(output, "%12s %12s %12s %7s  %12s %12s %12s %7s  function\n", "base self", "self",
                  "change", "points", "base total", "total", "change", "points");
    vector_for_each(&changes, change) {
        write_change(change->base_self_value, change->self_value, change->self_growth,
                     comparison.unit, output);
        write_change(change->base_total_value, change->total_value, change->total_growth,
                     comparison.unit, output);
        buffer_append_printable(output, change->name);
        vector_push(output, '\n');
    }
}
