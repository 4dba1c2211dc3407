#include "cmd/smolder/trace/spans.h"

#include <inttypes.h>

#include "cmd/smolder/trace/input.h"
#include "lib/base/log.h"
#include "lib/trace/analysis/span_table.h"

#define MEMBER(name) offsetof(struct settings, name)
#define FILTER_LIMIT 64

/* On a terminal, the top of a long table would scroll away. */
#define TERMINAL_ROW_LIMIT 30

struct settings {
    struct trace_input input;
    struct span_query query;
    bool as_json;
};

static const char *add_filter(void *member, const char *value)
{
    struct span_query *query = member;
    struct span_filter filter = {0};
    const char *expected = span_filter_parse(value, &filter);

    if (query->filters.count == FILTER_LIMIT)
        return "at most " STRINGIFY(FILTER_LIMIT) " filters";
    vector_push(&query->filters, filter);
    return expected;
}

static const char *set_top(void *top, const char *value)
{
    return units_parse_number(value, 1, INT32_MAX, top) ? "a number from 1 to 2147483647" : NULL;
}

static const struct option_spec options[] = {
    {"sort", 0, "FIELD", "sort by this field, largest first", span_field_set_option, "latency",
     MEMBER(query.order)},
    {"reverse", 0, NULL, "sort with the smallest first", options_set_flag, NULL,
     MEMBER(query.is_smallest_first)},
    {"filter", 0, "CONDITION",
     "list only the spans that meet a condition, such as 'latency>1ms',\n"
     "'id=7' or 'name~GET'; may be repeated",
     add_filter, NULL, MEMBER(query)},
    {"top", 0, "COUNT", "list only the first COUNT spans", set_top, NULL, MEMBER(query.top)},
    {"unfinished", 0, NULL, "also list spans with no end in the trace, such as a hung request",
     options_set_flag, NULL, MEMBER(query.takes_unfinished)},
    TRACE_INPUT_OPTIONS,
    {"json", 0, NULL, "print each span as a JSON object, one per line", options_set_flag, NULL,
     MEMBER(as_json)},
};

static const struct command_spec command = {
    .name = "smolder trace spans",
    .usage = "[OPTION]... FILE",
    .description = "Lists the spans in a trace, with the latency of each split into running, "
                   "runnable and blocked time.\n"
                   "A span is the time between the two ends of a probe, such as one call of a "
                   "uspan: function.\n"
                   "\n"
                   "A field in --sort or --filter is the name of a captured argument, or one "
                   "of\n" SPAN_FIELD_NAMES ".\n"
                   "To look inside a span, give its start and end to 'smolder trace export' as "
                   "--from and --to.",
    .examples = "  smolder trace spans app.trace --top 10\n"
                "  smolder trace spans app.trace --filter 'latency>1ms' --sort blocked\n"
                "  smolder trace spans app.trace --sort start --reverse --json\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
    .mixes_options = true,
};

static void explain(const struct span_table *table, bool was_shortened)
{
    if (table->taken + table->unfinished_left_out == 0)
        log_message("found no spans; widen the selection, or record with a probe such as "
                    "--probe uspan:FUNCTION");
    else if (table->passed == 0 && table->taken > 0)
        log_message("none of the %" PRIu64 " spans passes the filters", table->taken);
    if (was_shortened && table->passed > table->rows.count)
        log_message("%" PRIu64 " more are not shown; to list them, use --top or pipe the output",
                    table->passed - table->rows.count);

    if (table->unfinished_left_out > 0)
        log_message("unfinished spans, which --unfinished lists: %" PRIu64,
                    table->unfinished_left_out);
    if (table->stray_ends > 0)
        log_message("spans whose beginning is not in the trace: %" PRIu64, table->stray_ends);
    if (table->with_losses > 0)
        log_message("spans that may be wrong, because events were lost during them: %" PRIu64,
                    table->with_losses);
    if (span_table_has_unknown_time(table))
        log_message("a span's time is 'unknown' where events were lost, and throughout a "
                    "goroutine's span, because its thread may have run other goroutines");
}

static enum exit_status list(struct settings *settings)
{
    CLEANUP(span_table_deinit) struct span_table table = {0};
    bool shortens = !settings->query.top && !settings->as_json && isatty(STDOUT_FILENO);

    settings->query.selection = &settings->input.selection;
    settings->query.top = shortens ? TERMINAL_ROW_LIMIT : settings->query.top;

    int error = span_table_init(&table, settings->input.reader, &settings->query);
    if (error)
        return error == -EINVAL ? EXIT_USAGE : EXIT_FAILED;
    if (table.rows.count > 0)
        (settings->as_json ? span_table_print_json : span_table_print)(&table, stdout);

    enum exit_status status = trace_input_finish_printing();
    explain(&table, shortens);
    return status;
}

int trace_spans_main(int count, char **arguments)
{
    struct settings settings = {0};
    enum exit_status status;
    int rest;

    if (options_parse(&command, count, arguments, &settings, &rest, &status)) {
        status = trace_input_open(&settings.input, &command, arguments + rest);
        status = status ? status : list(&settings);
    }

    trace_input_deinit(&settings.input);
    vector_deinit(&settings.query.filters);
    return status;
}
