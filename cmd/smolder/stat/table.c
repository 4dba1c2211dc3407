/* smolder stat's result for people. */
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "cmd/smolder/stat/report.h"
#include "lib/base/input/units.h"

#define VALUE_WIDTH 16
#define COLUMN_WIDTH 9
/* CPU time, the events, the derived values, the switches, and three for each histogram. */
#define CELL_LIMIT (1 + EVENT_LIMIT + DERIVED_LIMIT + SWITCH_REASON_COUNT + 6)

/* One quantity: a line of the total, or a column of the processes. */
struct cell {
    char name[EVENT_NAME_SIZE];
    struct units_text value;
    struct units_text note;
};

struct row {
    size_t count;
    struct cell cells[CELL_LIMIT];
};

PRINTF_LIKE(1) static struct units_text text_of(const char *format, ...)
{
    struct units_text result;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(result.text, sizeof(result.text), format, arguments);
    va_end(arguments);
    return result;
}

static struct cell *add_cell(struct row *row, const char *name, struct units_text value)
{
    struct cell *cell = &row->cells[row->count++];

    *cell = (struct cell){.value = value};
    snprintf(cell->name, sizeof(cell->name), "%s", name);
    return cell;
}

static void add_event(struct row *row, const struct event *event, struct event_count count)
{
    uint64_t value = event_count_scaled(count);
    struct cell *cell =
        add_cell(row, event->name,
                 event_is_clock(event) ? units_format_duration(value) : text_of("%" PRIu64, value));

    if (!event_count_is_known(count)) {
        cell->value = text_of("not counted");
        cell->note = text_of("no counter was available");
    } else if (count.running < count.enabled) {
        cell->note = text_of("scaled from %.1f%% of the time",
                             100.0 * (double)count.running / (double)count.enabled);
    }
}

static void add_histogram(struct row *row, const char *name, const struct histogram *histogram)
{
    static const struct {
        const char *name;
        double share;
    } points[] = {{"p50", 0.5}, {"p99", 0.99}, {"max", 1}};

    for (size_t i = 0; i < ARRAY_SIZE(points); i++)
        add_cell(row, text_of("%s-%s", name, points[i].name).text,
                 histogram_count(histogram) > 0
                     ? units_format_duration(histogram_quantile(histogram, points[i].share))
                     : text_of("-"));
}

static void fill_row(const struct stat_report *report, const struct task_counts *counts,
                     struct row *row)
{
    const struct event_set *set = report->events;

    row->count = 0;
    add_cell(row, "cpu", units_format_duration(counts->cpu_time))->note =
        text_of("%.2f CPUs", (double)counts->cpu_time / (double)MAXIMUM(report->duration, 1UL));
    for (size_t i = 0; i < set->count; i++)
        add_event(row, &set->events[i], counts->events[i]);
    for (size_t i = 0; i < set->derived_count; i++) {
        double value = event_set_derive(set, i, counts);
        add_cell(row, set->derived[i].name, isnan(value) ? text_of("-") : text_of("%.5g", value));
    }

    for (enum switch_reason reason = 0; reason < SWITCH_REASON_COUNT; reason++)
        add_cell(row, switch_reason_name(reason), text_of("%" PRIu64, counts->switches[reason]))
            ->note = text_of("switches");
    add_histogram(row, "slice", &counts->time_slices);
    row->cells[row->count - 3].note = text_of("length of a run on a CPU");
    add_histogram(row, "latency", &counts->latencies);
    row->cells[row->count - 3].note = text_of("time waiting for a CPU");
}

static void write_columns(const struct row *row, bool is_heading, struct buffer *output)
{
    for (const struct cell *cell = row->cells; cell < row->cells + row->count; cell++)
        buffer_format(output, " %*s", (int)MAXIMUM(strlen(cell->name), (size_t)COLUMN_WIDTH),
                      is_heading ? cell->name : cell->value.text);
}

void stat_report_write_table(const struct stat_report *report, struct buffer *output)
{
    struct row row;

    fill_row(report, &report->total, &row);
    buffer_format(output, "# in %s\n", units_format_duration(report->duration).text);
    for (const struct cell *cell = row.cells; cell < row.cells + row.count; cell++)
        buffer_format(output, "%*s  %-*s%s%s\n", VALUE_WIDTH, cell->value.text,
                      *cell->note.text ? 20 : 0, cell->name, *cell->note.text ? " # " : "",
                      cell->note.text);
    if (!report->is_per_pid)
        return;

    buffer_format(output, "\n%8s", "pid");
    write_columns(&row, true, output);
    buffer_append_text(output, "  comm\n");
    vector_for_each(&report->processes, process) {
        fill_row(report, &process->counts, &row);
        buffer_format(output, "%8" PRIu64, process->pid);
        write_columns(&row, false, output);
        buffer_append_text(output, "  ");
        buffer_append_printable(output, process->comm);
        vector_push(output, '\n');
    }
}
