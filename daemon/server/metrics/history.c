#include "daemon/server/metrics/history.h"

#include "daemon/server/metrics/metrics.h"
#include "lib/base/clock.h"
#include "lib/base/input/moment.h"

#define MEMBER(name) #name, offsetof(struct history_status, name)

static const struct field {
    const char *key;
    size_t offset;
    const char *metric;
    const char *type;
    const char *help;
} fields[] = {
    {MEMBER(files), "history_files", "gauge", "History files on disk."},
    {MEMBER(disk_bytes), "history_disk_bytes", "gauge", "Disk space that history uses."},
    {MEMBER(memory_bytes), "history_memory_bytes", "gauge",
     "The size of the history that is only in memory."},
    {MEMBER(damaged_files), "history_damaged_files", "gauge",
     "Damaged history files that have been set aside."},
    {MEMBER(windows), "history_windows_total", "counter", "Windows that have been completed."},
    {MEMBER(rollups), "history_rollups_total", "counter", "Rollups that have been made."},
    {MEMBER(write_failures), "history_write_failures_total", "counter",
     "History files that could not be written."},
    {MEMBER(dropped_windows), "history_dropped_windows_total", "counter",
     "Windows dropped because there was no space on disk or in memory."},
};

static uint64_t value_of(const struct history_status *status, const struct field *field)
{
    return *(const uint64_t *)((const char *)status + field->offset);
}

json_t *history_metrics_describe(const struct history_status *status)
{
    struct units_text from = moment_format(status->range.begin);
    struct units_text to = moment_format(status->range.end);
    json_t *description = json_pack("{ss? ss? ss?}", "from", status->range.end ? from.text : NULL,
                                    "to", status->range.end ? to.text : NULL, "write_error",
                                    status->write_error ? strerror(-status->write_error) : NULL);

    for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
        json_object_set_new(description, field->key,
                            json_integer((json_int_t)value_of(status, field)));
    return description;
}

void history_metrics_write(const struct history_status *status, struct buffer *output)
{
    for (const struct field *field = fields; field < fields + ARRAY_SIZE(fields); field++)
        metrics_write_number(output, field->metric, field->type, field->help,
                             value_of(status, field));

    metrics_write_number(output, "history_span_seconds", "gauge", "How far back history reaches.",
                         (status->range.end - status->range.begin) / SECOND);
}
