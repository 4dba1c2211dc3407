/* smolder stat's result as JSON. docs/commands/stat.md lists the keys. */
#include <jansson.h>
#include <math.h>

#include "cmd/smolder/stat/report.h"

static json_t *describe_histogram(const struct histogram *histogram)
{
    json_int_t count = (json_int_t)histogram_count(histogram);

    if (count == 0)
        return json_pack("{sI sn sn sn}", "count", count, "p50", "p99", "max");
    return json_pack("{sI sI sI sI}", "count", count, "p50",
                     (json_int_t)histogram_quantile(histogram, 0.5), "p99",
                     (json_int_t)histogram_quantile(histogram, 0.99), "max",
                     (json_int_t)histogram->maximum);
}

static json_t *describe_event(struct event_count count)
{
    return json_pack(
        "{so sf}", "count",
        event_count_is_known(count) ? json_integer((json_int_t)event_count_scaled(count))
                                    : json_null(),
        "counted_share", count.enabled ? (double)count.running / (double)count.enabled : 1.0);
}

/* Adds to the object, and returns it. */
static json_t *describe(json_t *object, const struct event_set *set,
                        const struct task_counts *counts)
{
    json_t *events = json_object();
    json_t *derived = json_object();
    json_t *switches = json_object();

    for (size_t i = 0; i < set->count; i++)
        json_object_set_new(events, set->events[i].name, describe_event(counts->events[i]));
    for (size_t i = 0; i < set->derived_count; i++) {
        double value = event_set_derive(set, i, counts);
        json_object_set_new(derived, set->derived[i].name,
                            isnan(value) ? json_null() : json_real(value));
    }
    for (enum switch_reason reason = 0; reason < SWITCH_REASON_COUNT; reason++)
        json_object_set_new(switches, switch_reason_name(reason),
                            json_integer((json_int_t)counts->switches[reason]));

    json_object_update_new(
        object, json_pack("{sI so so so so so}", "cpu_ns", (json_int_t)counts->cpu_time, "events",
                          events, "derived", derived, "switches", switches, "time_slice_ns",
                          describe_histogram(&counts->time_slices), "run_queue_latency_ns",
                          describe_histogram(&counts->latencies)));
    return object;
}

void stat_report_write_json(const struct stat_report *report, struct buffer *output)
{
    json_auto_t *top = json_pack("{sI sI so}", "duration_ns", (json_int_t)report->duration,
                                 "missed_switches", (json_int_t)report->missed_switches, "total",
                                 describe(json_object(), report->events, &report->total));
    json_auto_t *processes = json_array();

    vector_for_each(&report->processes, process) {
        json_t *object = json_pack("{sI ss ss}", "pid", (json_int_t)process->pid, "comm",
                                   process->comm, "service", process->service);
        json_array_append_new(processes, describe(object, report->events, &process->counts));
    }
    if (report->is_per_pid)
        json_object_set(top, "processes", processes);

    AUTO_FREE char *text = json_dumps(top, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    buffer_format(output, "%s\n", text);
}
