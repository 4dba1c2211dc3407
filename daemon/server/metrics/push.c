#include "daemon/server/metrics/push.h"

#include <inttypes.h>

#include "daemon/server/metrics/metrics.h"
#include "lib/base/clock.h"
#include "lib/base/input/moment.h"

static const char *const outcomes[PUSH_OUTCOME_COUNT] = {"accepted", "rejected", "failed"};

json_t *push_metrics_describe(const struct push_status *status)
{
    if (!status->is_on)
        return json_null();

    struct units_text last_success = moment_format(status->last_success);
    json_t *requests = json_object();

    for (size_t i = 0; i < PUSH_OUTCOME_COUNT; i++)
        json_object_set_new(requests, outcomes[i], json_integer((json_int_t)status->requests[i]));
    return json_pack("{so s{sI sI} sI sI sI sI ss? ss?}", "requests", requests, "series",
                     "accepted", (json_int_t)status->accepted_series, "rejected",
                     (json_int_t)status->rejected_series, "unchecked_series",
                     (json_int_t)status->unchecked_series, "windows", (json_int_t)status->windows,
                     "skipped_windows", (json_int_t)status->skipped_windows, "backlog_windows",
                     (json_int_t)status->backlog_windows, "last_success",
                     status->last_success ? last_success.text : NULL, "last_error",
                     *status->last_error ? status->last_error : NULL);
}

void push_metrics_write(const struct push_status *status, struct buffer *output)
{
    if (!status->is_on)
        return;

    metrics_write_heading(output, "push_requests_total", "counter",
                          "Push requests by outcome. Rejected means that Pyroscope refused some of "
                          "the data. Failed requests are sent again.");
    for (size_t i = 0; i < PUSH_OUTCOME_COUNT; i++)
        buffer_format(output, "smolder_push_requests_total{outcome=\"%s\"} %" PRIu64 "\n",
                      outcomes[i], status->requests[i]);

    metrics_write_heading(
        output, "push_series_total", "counter",
        "Series that Pyroscope accepted or rejected. Rejected series are dropped.");
    buffer_format(output, "smolder_push_series_total{outcome=\"accepted\"} %" PRIu64 "\n",
                  status->accepted_series);
    buffer_format(output, "smolder_push_series_total{outcome=\"rejected\"} %" PRIu64 "\n",
                  status->rejected_series);

    metrics_write_number(output, "push_unchecked_series_total", "counter",
                         "Series sent again without knowing whether Pyroscope already had them.",
                         status->unchecked_series);
    metrics_write_number(output, "push_windows_total", "counter", "Windows that have been pushed.",
                         status->windows);
    metrics_write_number(
        output, "push_skipped_windows_total", "counter",
        "Windows that grew too old, or left the history, before they could be pushed.",
        status->skipped_windows);
    metrics_write_number(output, "push_backlog_windows", "gauge",
                         "Windows that are waiting to be pushed.", status->backlog_windows);
    metrics_write_number(output, "push_last_success_timestamp_seconds", "gauge",
                         "When a push was last accepted, or 0 if none has been.",
                         status->last_success / SECOND);
}
