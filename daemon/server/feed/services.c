#include "daemon/server/feed/services.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "daemon/server/metrics/metrics.h"
#include "lib/base/clock.h"
#include "lib/profile/waits/idle.h"

/* Each is about twenty series, and any user can run a program of a new name. */
#define SERVICE_LIMIT 256
#define OTHER_SERVICES "[other]"
#define KEEP_IDLE (600 * SECOND)

static void drop_residents(struct services *services)
{
    vector_for_each(&services->residents, resident)
        free(resident->name);
    vector_deinit(&services->residents);
}

void services_deinit(struct services *services)
{
    drop_residents(services);
    vector_for_each(&services->all, service)
        free(*service);
    vector_deinit(&services->all);
}

static struct service *find_service(struct services *services, const char *name, bool may_add)
{
    size_t index =
        vector_partition_point(&services->all, service, strcmp((*service)->name, name) < 0);
    if (index < services->all.count && strcmp(services->all.items[index]->name, name) == 0)
        return services->all.items[index];
    if (!may_add)
        return NULL;

    struct service *service = NEW(struct service);
    snprintf(service->name, sizeof(service->name), "%s", name);
    vector_splice(&services->all, index, 0, &service, 1);
    return service;
}

static void close_window(struct services *services, uint64_t now)
{
    size_t kept = 0;

    vector_for_each(&services->all, entry) {
        struct service *service = *entry;

        service->last = service->open;
        service->open = (struct task_counts){0};
        if (service->last_active + KEEP_IDLE < now)
            free(service);
        else
            services->all.items[kept++] = service;
    }
    services->all.count = kept;
}

/* Most of a host's services only sleep. They must leave room for those that run. */
static struct service *find_sleeper(struct services *services, const char *name, uint64_t now)
{
    bool has_room = services->all.count < SERVICE_LIMIT / 2;
    struct service *service = *name ? find_service(services, name, has_room) : NULL;

    if (service && !has_room)
        return service;

    service = service ?: find_service(services, OTHER_SERVICES, true);
    service->last_active = now;
    return service;
}

static enum wait_cause cause_of(const struct profile *profile, const struct profile_total *total)
{
    const char *name = profile_string(profile, wait_cause_of(profile, total));

    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        if (strcmp(name, cause_name(cause)) == 0)
            return cause;
    }
    return CAUSE_OTHER;
}

static void add_waits(struct services *services, const struct capture_slice *slice)
{
    const struct profile *profile = slice->profile;
    uint32_t stream = profile_find_stream(profile, PROFILE_TYPE_OFFCPU);
    AUTO_WAIT_READER struct wait_reader reader;

    wait_reader_init(&reader, profile);
    profile_for_each(&profile->totals, total) {
        if (total->stream != stream)
            continue;

        uint32_t name = profile_find_text(profile, total->labels, "service");
        struct service *service = find_sleeper(services, profile_string(profile, name), slice->end);
        service->waits[cause_of(profile, total)][wait_total_is_idle(&reader, total)] +=
            total->value;
    }
}

static int compare_residents(const void *left, const void *right)
{
    const struct resident_service *first = left;
    const struct resident_service *second = right;

    return COMPARE(second->bytes, first->bytes) ?: strcmp(first->name, second->name);
}

/* Returns the bytes of the services that were dropped. */
static uint64_t keep_largest_residents(struct services *services)
{
    uint64_t rest = 0;

    vector_sort(&services->residents, compare_residents);
    while (services->residents.count > SERVICE_LIMIT) {
        struct resident_service *last = &services->residents.items[--services->residents.count];

        rest += last->bytes;
        free(last->name);
    }
    return rest;
}

/* Each reading replaces the last one whole, so a service that has gone has no value. */
static void replace_residents(struct services *services, const struct profile *profile)
{
    uint32_t stream = profile_find_stream(profile, PROFILE_TYPE_RSS);
    if (!profile->streams.items[stream].level_time)
        return;

    AUTO_FREE uint64_t *by_name = NEW_ARRAY(uint64_t, profile->strings.offsets.count);
    profile_for_each(&profile->totals, total) {
        if (total->stream == stream)
            by_name[profile_find_text(profile, total->labels, "service")] += total->value;
    }

    uint64_t others = 0;
    drop_residents(services);
    for (uint32_t text = 0; text < profile->strings.offsets.count; text++) {
        const char *name = profile_string(profile, text);

        if (!text || strcmp(name, OTHER_SERVICES) == 0)
            others += by_name[text];
        else if (by_name[text] > 0)
            vector_push(&services->residents,
                        (struct resident_service){memory_copy_string(name), by_name[text]});
    }

    others += keep_largest_residents(services);
    if (others > 0)
        vector_push(&services->residents,
                    (struct resident_service){memory_copy_string(OTHER_SERVICES), others});
}

void services_add(struct services *services, const struct capture_slice *slice)
{
    vector_for_each(slice->counts, process) {
        struct service *service =
            find_service(services, process->service, services->all.count < SERVICE_LIMIT);
        if (!service)
            service = find_service(services, OTHER_SERVICES, true);

        service->last_active = slice->end;
        task_counts_add(&service->total, &process->counts);
        task_counts_add(&service->open, &process->counts);
        for (size_t i = 0; i < EVENT_LIMIT; i++)
            service->events[i] += event_count_scaled(process->counts.events[i]);
    }
    add_waits(services, slice);
    replace_residents(services, slice->profile);
    if (slice->ends_window)
        close_window(services, slice->end);
}

/* The key may be NULL. */
static void write_sample(struct buffer *output, const char *metric, const char *suffix,
                         const struct service *service, const char *key, const char *text,
                         double value)
{
    buffer_format(output, "smolder_%s%s{service=", metric, suffix);
    metrics_write_text(output, service->name);
    if (key)
        buffer_format(output, ",%s=\"%s\"", key, text);
    if (isnan(value))
        buffer_append_text(output, "} NaN\n");
    else
        buffer_format(output, "} %.15g\n", value);
}

static double seconds(uint64_t duration)
{
    return (double)duration / SECOND;
}

static void write_summary(const struct services *services, const char *metric, const char *help,
                          size_t offset, struct buffer *output)
{
    static const char *const quantiles[] = {"0.5", "0.99", "1"};

    metrics_write_heading(output, metric, "summary", help);
    vector_for_each(&services->all, service) {
        const struct histogram *last = (const void *)((const char *)&(*service)->last + offset);
        const struct histogram *total = (const void *)((const char *)&(*service)->total + offset);

        for (size_t i = 0; i < ARRAY_SIZE(quantiles); i++)
            write_sample(output, metric, "", *service, "quantile", quantiles[i],
                         histogram_count(last) > 0
                             ? seconds(histogram_quantile(last, strtod(quantiles[i], NULL)))
                             : NAN);
        write_sample(output, metric, "_sum", *service, NULL, NULL, seconds(total->sum));
        write_sample(output, metric, "_count", *service, NULL, NULL,
                     (double)histogram_count(total));
    }
}

/* A series appears with its first wait. */
static void write_waits(const struct service *service, struct buffer *output)
{
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        for (size_t is_idle = 0; is_idle < 2; is_idle++) {
            if (service->waits[cause][is_idle] == 0)
                continue;

            buffer_append_text(output, "smolder_service_wait_seconds_total{service=");
            metrics_write_text(output, service->name);
            buffer_format(output, ",cause=\"%s\",idle=\"%s\"} %.15g\n", cause_name(cause),
                          is_idle ? "true" : "false", seconds(service->waits[cause][is_idle]));
        }
    }
}

static void write_events(const struct services *services, const struct event_set *set,
                         struct buffer *output)
{
    if (set->count > 0)
        metrics_write_heading(output, "service_events_total", "counter",
                              "Perf event counts of each service, scaled if multiplexed.");
    vector_for_each(&services->all, service) {
        for (size_t i = 0; i < set->count; i++) {
            if (event_count_is_known((*service)->total.events[i]))
                write_sample(output, "service_events_total", "", *service, "event",
                             set->events[i].name, (double)(*service)->events[i]);
        }
    }

    if (set->derived_count > 0)
        metrics_write_heading(
            output, "service_derived", "gauge",
            "Values derived from each service's event counts in the last window.");
    vector_for_each(&services->all, service) {
        for (size_t i = 0; i < set->derived_count; i++)
            write_sample(output, "service_derived", "", *service, "name", set->derived[i].name,
                         event_set_derive(set, i, &(*service)->last));
    }
}

void services_write_metrics(const struct services *services, const struct event_set *events,
                            struct buffer *output)
{
    metrics_write_heading(output, "service_cpu_seconds_total", "counter",
                          "CPU time of each service.");
    vector_for_each(&services->all, service)
        write_sample(output, "service_cpu_seconds_total", "", *service, NULL, NULL,
                     seconds((*service)->total.cpu_time));

    metrics_write_heading(output, "service_switches_total", "counter",
                          "Context switches of each service's threads, by reason.");
    vector_for_each(&services->all, service) {
        for (enum switch_reason reason = 0; reason < SWITCH_REASON_COUNT; reason++)
            write_sample(output, "service_switches_total", "", *service, "reason",
                         switch_reason_name(reason), (double)(*service)->total.switches[reason]);
    }

    metrics_write_heading(output, "service_wait_seconds_total", "counter",
                          "Time that each service's threads spent off the CPU, by cause.");
    vector_for_each(&services->all, service)
        write_waits(*service, output);

    write_summary(services, "service_time_slice_seconds",
                  "Length of each run on a CPU. Quantiles cover the last window.",
                  offsetof(struct task_counts, time_slices), output);
    write_summary(services, "service_run_queue_latency_seconds",
                  "Time waiting for a CPU. Quantiles cover the last window.",
                  offsetof(struct task_counts, latencies), output);
    write_events(services, events, output);
}

void services_write_resident_metrics(const struct services *services, struct buffer *output)
{
    metrics_write_heading(output, "service_resident_bytes", "gauge",
                          "Resident memory of each service's processes, at the latest reading.");
    vector_for_each(&services->residents, resident) {
        buffer_append_text(output, "smolder_service_resident_bytes{service=");
        metrics_write_text(output, resident->name);
        buffer_format(output, "} %" PRIu64 "\n", resident->bytes);
    }
}
