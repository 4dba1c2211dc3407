/* A table of spans, for people and as JSON lines. */
#include "lib/base/clock.h"
#include "lib/trace/analysis/span_table.h"
#include "lib/trace/json_line.h"
#include "lib/trace/wording.h"

/* A longer name pushes its own arguments along, and no other line's. */
#define NAME_WIDTH_LIMIT 40

struct columns {
    int time_width;
    int name_width;
    bool has_unknown;
    bool has_arguments;
};

bool span_table_has_unknown_time(const struct span_table *table)
{
    vector_for_each(&table->rows, row) {
        if ((*row)->spent[TRACE_STATE_UNKNOWN] > 0)
            return true;
    }
    return false;
}

static struct columns measure(const struct span_table *table)
{
    struct columns columns = {.name_width = (int)strlen("name"),
                              .has_unknown = span_table_has_unknown_time(table)};
    uint64_t latest = table->header->origin;

    vector_for_each(&table->rows, row) {
        latest = MAXIMUM(latest, (*row)->interval.end);
        columns.name_width =
            MAXIMUM(columns.name_width, (int)strnlen((*row)->name, NAME_WIDTH_LIMIT));
        columns.has_arguments |= (*row)->arguments.left > 0;
    }
    columns.time_width = (int)strlen(trace_format_offset(latest, table->header->origin).text);
    return columns;
}

/* One unit for all, so that a column can be read down and a line adds up. */
static void put_time(struct buffer *line, uint64_t time)
{
    buffer_format(line, " %9.3fms", (double)time / MILLISECOND);
}

static void describe(const struct span_row *row, const struct columns *columns, struct buffer *text)
{
    struct cursor arguments = row->arguments;
    struct trace_argument argument;

    text->count = 0;
    buffer_format(text, "%-*s", arguments.left > 0 ? columns->name_width + 1 : 0, row->name);
    while (trace_argument_next(&arguments, &argument)) {
        const char *quote = argument.type == TRACE_ARGUMENT_STRING ? "\"" : "";

        buffer_format(text, " %s=%s", argument.name, quote);
        trace_argument_describe(&argument, text);
        buffer_append_text(text, quote);
    }
    if (!row->is_finished)
        buffer_append_text(text, " [unfinished]");
    if (row->has_losses)
        buffer_append_text(text, " [events lost]");
}

void span_table_print(const struct span_table *table, FILE *output)
{
    struct columns columns = measure(table);
    uint64_t origin = table->header->origin;
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer text = {0};

    fprintf(output, "%*s %*s %11s %11s %11s %11s%s %7s %7s  %-*s%s\n", columns.time_width, "start",
            columns.time_width, "end", "latency", "running", "runnable", "blocked",
            columns.has_unknown ? "     unknown" : "", "pid", "tid",
            columns.has_arguments ? columns.name_width : 0, "name",
            columns.has_arguments ? "  arguments" : "");

    for (size_t i = 0; i < table->rows.count && !ferror(output); i++) {
        const struct span_row *row = table->rows.items[i];

        line.count = 0;
        buffer_format(&line, "%*s %*s", columns.time_width,
                      trace_format_offset(row->interval.begin, origin).text, columns.time_width,
                      trace_format_offset(row->interval.end, origin).text);
        put_time(&line, row->interval.end - row->interval.begin);
        put_time(&line, row->spent[TRACE_STATE_RUNNING]);
        put_time(&line, row->spent[TRACE_STATE_RUNNABLE]);
        put_time(&line, row->spent[TRACE_STATE_BLOCKED]);
        if (columns.has_unknown)
            put_time(&line, row->spent[TRACE_STATE_UNKNOWN]);
        buffer_format(&line, " %7u %7u  ", row->pid, row->tid);

        describe(row, &columns, &text);
        buffer_append_printable(&line, buffer_text(&text));
        fprintf(output, "%s\n", buffer_text(&line));
    }
}

void span_table_print_json(const struct span_table *table, FILE *output)
{
    uint64_t origin = table->header->origin;
    AUTO_BUFFER struct buffer line = {0};

    for (size_t i = 0; i < table->rows.count && !ferror(output); i++) {
        const struct span_row *row = table->rows.items[i];

        line.count = 0;
        vector_push(&line, '{');
        json_line_text(&line, "name", row->name);
        json_line_text(&line, "start", trace_format_offset(row->interval.begin, origin).text);
        json_line_text(&line, "end", trace_format_offset(row->interval.end, origin).text);
        json_line_signed(&line, "start_ns", (int64_t)(row->interval.begin - origin));
        json_line_signed(&line, "end_ns", (int64_t)(row->interval.end - origin));
        json_line_unsigned(&line, "latency_ns", row->interval.end - row->interval.begin);
        json_line_unsigned(&line, "running_ns", row->spent[TRACE_STATE_RUNNING]);
        json_line_unsigned(&line, "runnable_ns", row->spent[TRACE_STATE_RUNNABLE]);
        json_line_unsigned(&line, "blocked_ns", row->spent[TRACE_STATE_BLOCKED]);
        json_line_unsigned(&line, "unknown_ns", row->spent[TRACE_STATE_UNKNOWN]);
        json_line_unsigned(&line, "pid", row->pid);
        json_line_unsigned(&line, "tid", row->tid);
        json_line_text(&line, "comm", row->comm);
        json_line_text(&line, "thread", row->thread);
        json_line_unsigned(&line, "probe", row->probe);
        json_line_raw(&line, "events_lost", row->has_losses ? "true" : "false");
        if (!row->is_finished)
            json_line_raw(&line, "unfinished", "true");
        json_line_arguments(&line, row->arguments);
        fprintf(output, "%s}\n", buffer_text(&line));
    }
}
