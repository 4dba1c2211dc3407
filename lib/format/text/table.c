/* A table of the hot functions. */
#include "lib/format/text/table.h"

#include <inttypes.h>

#include "lib/base/clock.h"
#include "lib/base/input/units.h"
#include "lib/base/text.h"
#include "lib/format/common/amount.h"
#include "lib/format/text/wait_table.h"
#include "lib/format/tree/call_tree.h"
#include "lib/format/tree/changes.h"
#include "lib/format/tree/function_costs.h"
#include "lib/profile/memory.h"
#include "lib/profile/waits/restack.h"

#define FILE_COLUMN_WIDTH 24

static int compare_rows(const void *left, const void *right)
{
    const struct function_cost *first = left;
    const struct function_cost *second = right;

    if (first->self_value != second->self_value)
        return COMPARE(second->self_value, first->self_value);
    if (first->total_value != second->total_value)
        return COMPARE(second->total_value, first->total_value);
    return COMPARE(first->function, second->function);
}

static struct units_text format_value(uint64_t value, const char *unit)
{
    return amount_is_time(unit) && value >= MILLISECOND ? units_format_duration(value)
                                                        : amount_format((double)value, unit);
}

/* Time spent waiting for work is usually the most, and matters least. */
static void put_idle_row_last(const struct profile *profile, const struct call_tree *tree,
                              struct function_cost *rows)
{
    for (size_t i = 0; i + 1 < tree->functions.count && rows[i + 1].self_value > 0; i++) {
        const struct call_function *function = &tree->functions.items[rows[i].function];
        struct function_cost row = rows[i];

        if (function->kind == FRAME_MARKER &&
            strcmp(profile_string(profile, function->name), NAME_WAITING_FOR_WORK) == 0) {
            rows[i] = rows[i + 1];
            rows[i + 1] = row;
        }
    }
}

static const char *name_counts(const struct profile *profile, uint32_t stream)
{
    if (profile_stream_columns(profile, stream))
        return "blocks";
    return profile_stream_is_memory(profile, stream) ? "count" : "samples";
}

static void write_functions(const struct comparison *comparison, struct buffer *output)
{
    const struct profile *profile = comparison->profile;
    const char *unit = comparison->unit;
    uint64_t whole = comparison->total;
    AUTO_CALL_TREE struct call_tree tree;

    call_tree_init(&tree, comparison);
    AUTO_FREE struct function_cost *rows = function_costs_add_up(&tree, false);
    qsort(rows, tree.functions.count, sizeof(*rows), compare_rows);
    put_idle_row_last(profile, &tree, rows);

    buffer_format(output, "%7s %7s %11s %8s  %-*s %s\n", "self", "total",
                  amount_is_time(unit)                    ? "time"
                  : strcmp(unit, PROFILE_UNIT_BYTES) == 0 ? "size"
                                                          : "count",
                  name_counts(profile, comparison->stream), FILE_COLUMN_WIDTH, "file", "function");
    for (const struct function_cost *row = rows;
         row < rows + tree.functions.count && row->total_value > 0; row++) {
        const struct call_function *function = &tree.functions.items[row->function];
        const char *file = text_base_name(profile_string(profile, function->module));
        AUTO_BUFFER struct buffer line = {0};
        if (function->kind == CALL_TREE_PROCESS)
            continue;

        buffer_format(&line, "%6.2f%% %6.2f%% %11s %8" PRIu64 "  %-*s %s",
                      100.0 * (double)row->self_value / (double)whole,
                      100.0 * (double)row->total_value / (double)whole,
                      format_value(row->self_value, unit).text, row->self_count, FILE_COLUMN_WIDTH,
                      *file ? file : "-", profile_string(profile, function->name));
        buffer_append_printable(output, buffer_text(&line));
        vector_push(output, '\n');
    }
}

static bool is_await(const struct profile *profile, uint32_t stream)
{
    return strcmp(profile_string(profile, profile->streams.items[stream].type),
                  PROFILE_TYPE_AWAIT) == 0;
}

static void write_totals(const struct report *report, struct buffer *output)
{
    AUTO_COMPARISON struct comparison comparison;

    comparison_init(&comparison, report, true);
    report_describe(report, &comparison, "# ", output);
    if (wait_table_applies(comparison.profile, report->stream))
        wait_table_write(comparison.profile, report->stream, comparison.total, output);
    if (comparison.total == 0 && is_await(comparison.profile, report->stream))
        buffer_append_text(output, "# the type await shows only goroutines and asyncio tasks. For "
                                   "the waits of threads, use wall\n");
    if (comparison_has_causes(&comparison))
        comparison_replace_profile(&comparison, profile_blame_own_code(comparison.profile));
    write_functions(&comparison, output);
}

void format_write_text(const struct report *report, struct buffer *output)
{
    (report->base ? changes_write_table : write_totals)(report, output);
}
