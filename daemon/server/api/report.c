#include "daemon/server/api/report.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdio.h>

#include "daemon/server/metrics/gpu.h"
#include "daemon/server/metrics/history.h"
#include "daemon/server/metrics/metrics.h"
#include "daemon/server/metrics/own_cost.h"
#include "daemon/server/metrics/push.h"
#include "lib/base/clock.h"
#include "lib/base/version.h"

/* The one list of plain numbers: key in /status, metric, its type, its help, and the value. */
#define NUMBERS(X, report) \
    X("uptime_seconds", "uptime_seconds", "gauge", "Time since sampling began.", \
      (report)->uptime / SECOND) \
    X("hz", "sample_rate_hertz", "gauge", "Samples per second on each CPU.", \
      (report)->collector.rate) \
    X("overload_hz", "overload_rate_hertz", "gauge", \
      "The limit on the sample rate during overload, or 0 if there is none.", \
      (report)->rate_limit) \
    X("rate_reductions", "rate_reductions_total", "counter", \
      "Times that the sample rate was halved because of overload.", (report)->rate_reductions) \
    X("cpus", "sampled_cpus", "gauge", "CPUs that are being sampled.", (report)->collector.cpus) \
    X("samples", "samples_total", "counter", "Samples, including those whose stack was lost.", \
      (report)->summary.samples) \
    X("whole_stacks", "whole_stacks_total", "counter", \
      "Samples whose stack was unwound to the entry point of its thread.", \
      (report)->summary.by_reason[LOSS_NONE]) \
    X("named_samples", "named_samples_total", "counter", \
      "Samples in which the program's running function was symbolized.", \
      (report)->summary.naming.named) \
    X("captures", "captures_total", "counter", "Samples taken by the BPF programs.", \
      (report)->collector.samples) \
    X("finished_in_bpf", "samples_finished_in_bpf_total", "counter", \
      "Samples that BPF unwound with no help from user space.", \
      (report)->collector.samples_finished_in_bpf) \
    X("tracked_processes", "tracked_processes", "gauge", \
      "Processes whose memory mappings are tracked.", (report)->collector.processes) \
    X("blocked_threads", "blocked_threads", "gauge", \
      "Threads whose stack is kept while they wait.", (report)->collector.blocked_threads) \
    X("open_files", "open_files", "gauge", "Binaries that are held open.", \
      (report)->collector.open_files) \
    X("rule_chunks", "rule_chunks", "gauge", \
      "Chunks of unwind rules that are loaded for BPF to use.", (report)->collector.rule_chunks) \
    X("waiting_requests", "waiting_requests", "gauge", "Requests that are waiting for a profile.", \
      (report)->subscription_count)

static const struct {
    const char *key;
    const char *metric;
    const char *help;
} loss_metrics[] = {
    [LOSS_CLASS_LOST] = {"lost", "lost_samples_total", "Samples whose stack was dropped."},
    [LOSS_CLASS_TRUNCATED] = {"truncated", "truncated_stacks_total",
                              "Samples whose stack could not be unwound completely."},
    [LOSS_CLASS_INCIDENT] = {"incidents", "incidents_total",
                             "Problems that cannot be marked on any one sample."},
};

static json_t *describe_losses(const struct feed_report *report, enum loss_class class)
{
    json_t *counts = json_object();

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (loss_class(reason) == class)
            json_object_set_new(counts, loss_text(reason),
                                json_integer((json_int_t)report->summary.by_reason[reason]));
    }
    return counts;
}

static json_t *describe_interpreters(const struct interpreter_list *interpreters)
{
    json_t *list = json_array();

    vector_for_each(interpreters, interpreter) {
        const struct runtime_terms *terms = interpreter_terms(interpreter);

        json_array_append_new(list,
                              json_pack("{ss ss ss ss sb}", "language", terms->language, "frames",
                                        terms->name, "path", interpreter->path, "version",
                                        interpreter->version, "walked", interpreter->is_walked));
    }
    return list;
}

static size_t count_alike(const struct interpreter_status *first,
                          const struct interpreter_status *end,
                          const struct interpreter_status *model)
{
    size_t count = 0;

    for (const struct interpreter_status *other = first; other < end; other++)
        count += other->runtime == model->runtime && !other->is_walked == !model->is_walked &&
                 strcmp(other->version, model->version) == 0;
    return count;
}

/* Anyone may read the metrics, so they have no paths. */
static void write_interpreters(const struct interpreter_list *interpreters, struct buffer *output)
{
    metrics_write_heading(output, "interpreters", "gauge",
                          "Files of language runtimes that samples have met.");
    vector_for_each(interpreters, interpreter) {
        if (count_alike(interpreters->items, interpreter, interpreter) > 0)
            continue;

        buffer_format(output, "smolder_interpreters{language=\"%s\",version=",
                      interpreter_terms(interpreter)->language);
        metrics_write_text(output, interpreter->version);
        buffer_format(
            output, ",walked=\"%s\"} %zu\n", interpreter->is_walked ? "true" : "false",
            count_alike(interpreter, interpreters->items + interpreters->count, interpreter));
    }
}

/* The remedy names a file, which may be anyone's. */
static json_t *describe_names(const struct naming_summary *naming, const struct viewer *viewer)
{
    AUTO_BUFFER struct buffer remedy = {0};
    double share = naming->samples ? (double)naming->named / (double)naming->samples : 1;

    if (viewer->sees_all)
        naming_describe_largest_gap(naming, &remedy);
    return json_pack("{sf ss?}", "share", share, "remedy",
                     remedy.count > 0 ? buffer_text(&remedy) : NULL);
}

/* A tenant may be anyone's. */
static json_t *describe_overruns(const struct overrun_list *overruns, const struct viewer *viewer)
{
    json_t *list = json_array();

    for (size_t i = 0; i < OVERRUNS_KEPT; i++) {
        const struct recent_overrun *overrun = &overruns->items[i];

        if (overrun->seen_at)
            json_array_append_new(
                list,
                json_pack("{ss ss ss sI}", "tenant",
                          viewer->sees_all ? overrun->tenant : "hidden from this user", "resource",
                          overrun->resource, "lost", overrun_cut_text(overrun->cut), "seconds_ago",
                          (json_int_t)((clock_now() - overrun->seen_at) / SECOND)));
    }
    return list;
}

/* A server quotes the labels of what it refuses, which may be anyone's. */
static json_t *describe_push(struct push_status push, const struct viewer *viewer)
{
    if (!viewer->sees_all && *push.last_error)
        snprintf(push.last_error, sizeof(push.last_error), "hidden from this user");
    return push_metrics_describe(&push);
}

static json_t *describe_pid(uint32_t pid)
{
    return pid ? json_integer(pid) : json_null();
}

void report_write_status(const struct feed_report *report,
                         const struct interpreter_list *interpreters, const struct viewer *viewer,
                         struct buffer *output)
{
    const struct collector_status *collector = &report->collector;
    json_auto_t *status =
        json_pack("{ss sb s{si so so so so so so}}", "version", SMOLDER_VERSION, "healthy",
                  !*report->health.problem, "pids", "server", (int)getpid(), "collector",
                  describe_pid(collector->collector_pid), "unwinder",
                  describe_pid(collector->inspector_pids[INSPECTOR_UNWINDER]), "namer",
                  describe_pid(collector->inspector_pids[INSPECTOR_NAMER]), "dwarf_reader",
                  describe_pid(collector->inspector_pids[INSPECTOR_DWARF_READER]), "decoder",
                  describe_pid(collector->inspector_pids[INSPECTOR_DECODER]), "task_reader",
                  describe_pid(collector->inspector_pids[INSPECTOR_TASK_READER]));

    json_object_set_new(status, "wait_threshold_seconds",
                        json_real((double)collector->wait_threshold / SECOND));

#define ADD_NUMBER(key, metric, type, help, value) \
    json_object_set_new(status, key, json_integer((json_int_t)(value)));
    NUMBERS(ADD_NUMBER, report)

    for (size_t class = 0; class < ARRAY_SIZE(loss_metrics); class ++)
        json_object_set_new(status, loss_metrics[class].key, describe_losses(report, class));

    json_object_set_new(status, "named", describe_names(&report->summary.naming, viewer));
    json_object_set_new(status, "memory", memory_metrics_describe(&report->memory));
    json_object_set_new(status, "over_share", describe_overruns(&report->overruns, viewer));
    json_object_set_new(status, "history", history_metrics_describe(&report->history));
    json_object_set_new(status, "push", describe_push(report->push, viewer));
    json_object_set_new(status, "interpreters", describe_interpreters(interpreters));
    json_object_set_new(status, "gpu_processes", gpu_metrics_describe(collector, viewer));
    if (!viewer->sees_all)
        json_object_set_new(status, "notice", json_string(viewer->notice));

    AUTO_FREE char *text = json_dumps(status, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
    buffer_format(output, "%s\n", text);
}

void report_write_metrics(const struct feed_report *report,
                          const struct interpreter_list *interpreters, struct buffer *output)
{
    metrics_write_heading(output, "build_info", "gauge", "The version that is running.");
    buffer_append_text(output, "smolder_build_info{version=\"" SMOLDER_VERSION "\"} 1\n");

    metrics_write_heading(output, "wait_threshold_seconds", "gauge",
                          "Waits at least this long are all recorded. Shorter waits are sampled.");
    buffer_format(output, "smolder_wait_threshold_seconds %g\n",
                  (double)report->collector.wait_threshold / SECOND);

#define WRITE_NUMBER(key, metric, type, help, value) \
    metrics_write_number(output, metric, type, help, value);
    NUMBERS(WRITE_NUMBER, report)

    for (size_t class = 0; class < ARRAY_SIZE(loss_metrics); class ++) {
        metrics_write_heading(output, loss_metrics[class].metric, "counter",
                              loss_metrics[class].help);
        for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
            if (loss_class(reason) == class)
                buffer_format(output, "smolder_%s{reason=\"%s\"} %" PRIu64 "\n",
                              loss_metrics[class].metric, loss_text(reason),
                              report->summary.by_reason[reason]);
        }
    }

    memory_metrics_write(&report->memory, output);
    write_interpreters(interpreters, output);
    gpu_metrics_write(&report->collector, output);
    history_metrics_write(&report->history, output);
    push_metrics_write(&report->push, output);
    own_cost_write_metrics(&report->collector, output);
}
