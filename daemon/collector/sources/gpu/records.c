#include "daemon/collector/sources/gpu/records.h"

#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/history.h"
#include "daemon/collector/sources/gpu/samples.h"

/* Work whose launch has not come is held for this long, and then counted as unmatched. */
#define EARLY_PATIENCE (150 * MILLISECOND)
#define EARLY_LIMIT 65536

#define DURATION_LIMIT (86400 * SECOND)

/* A device's times are fitted to ours, and may come out ahead, but not by this much. */
#define FUTURE_LIMIT (60 * SECOND)

struct reading {
    const struct source_parts *parts;
    struct gpu_idle *idle;
    struct gpu_client *client;
    uint64_t now;
};

/* Returns false, unless it is the last chance, for work that has no launch. */
static bool add_work(const struct reading *reading, const struct gpu_work *work,
                     bool is_last_chance)
{
    struct gpu_client *client = reading->client;
    const struct gpu_launch *launch = gpu_join_find(&client->join, work);
    struct gpu_interval interval = {*work, .client = client->id};

    if (!launch && !is_last_chance)
        return false;
    if (launch)
        interval.launch = *launch;

    gpu_amounts_add(reading->parts, client, SOURCE_GPU, &interval, work->begin, work->end);
    if (reading->idle)
        gpu_idle_add(reading->idle, client, &interval);
    return true;
}

static bool take_work(const struct reading *reading, struct cursor record)
{
    struct gpu_client *client = reading->client;
    struct gpu_work work = cursor_value(&record, struct gpu_work);
    uint64_t duration = work.end - work.begin;

    work.end -= (uint64_t)client->clock_offset;
    if (record.failed || work.device >= GPU_DEVICE_LIMIT)
        return false;
    if (duration > DURATION_LIMIT || duration > MINIMUM(work.end, reading->now) ||
        work.end > reading->now + FUTURE_LIMIT) {
        reading->parts->incidents->counts[LOSS_GPU_UNTIMED]++;
        client->lost_work_count++;
        return true;
    }

    work.end = MINIMUM(work.end, reading->now);
    work.begin = work.end - duration;
    if (!add_work(reading, &work, client->early.count == EARLY_LIMIT))
        vector_push(&client->early, (struct gpu_early_work){work, reading->now + EARLY_PATIENCE});
    return true;
}

static void add_launch_event(struct slices *slices, const struct gpu_client *client,
                             const struct gpu_launch *launch)
{
    if (!slices->settings.keeps_events || launch->time < slices->origin)
        return;

    struct trace_event event = {launch->time,
                                .link = launch->correlation,
                                .pid = client->task.pid,
                                .tid = gpu_client_tid(client, launch->thread),
                                .cpu = TRACE_NO_CPU,
                                .kind = TRACE_GPU_LAUNCH};
    timeline_add(slices_at(slices, launch->time), event, NULL, 0);
}

static bool take_launch(const struct reading *reading, struct cursor record)
{
    struct gpu_launch launch = cursor_value(&record, struct gpu_launch);

    launch.time -= (uint64_t)reading->client->clock_offset;
    if (record.failed || launch.time > reading->now)
        return false;

    gpu_join_add(&reading->client->join, &launch);
    add_launch_event(reading->parts->slices, reading->client, &launch);
    return true;
}

static bool take_definition(const struct reading *reading, uint32_t type, struct cursor record)
{
    struct gpu_client *client = reading->client;
    int result = gpu_dictionary_add(&client->dictionary, type, record);

    if (result > 0 && type == GPU_RECORD_PATH) {
        const struct gpu_path *path =
            gpu_dictionary_find(&client->dictionary, type, cursor_u64(&record));

        gpu_donors_add(&client->donors, path);
        gpu_samples_prepare(reading->parts, client, path);
    }
    if (result > 0 && type == GPU_RECORD_THREAD) {
        gpu_history_note_thread(client, cursor_u64(&record));
        client->has_new_threads = true;
    }
    return result != -EBADMSG;
}

/* Returns how many made no sense. */
static uint64_t take_records(struct reading *reading)
{
    struct gpu_reader *reader = &reading->client->reader;
    struct cursor record;
    uint64_t bad_count = 0;

    gpu_reader_begin_pass(reader, reading->now);
    reading->now = clock_now();
    for (uint32_t type; (type = gpu_reader_next(reader, &record));) {
        if (type == GPU_RECORD_LAUNCH)
            bad_count += !take_launch(reading, record);
        else if (type == GPU_RECORD_WORK)
            bad_count += !take_work(reading, record);
        else
            bad_count += !take_definition(reading, type, record);
    }
    gpu_reader_end_pass(reader, reading->now);
    return bad_count;
}

static void retry_early_work(const struct reading *reading)
{
    struct gpu_client *client = reading->client;
    size_t kept = 0;

    vector_for_each(&client->early, early) {
        if (!add_work(reading, &early->work, client->ended_at || reading->now >= early->deadline))
            client->early.items[kept++] = *early;
    }
    client->early.count = kept;
}

static void mark_lost(const struct reading *reading, uint64_t count, enum loss_reason reason)
{
    struct slices *slices = reading->parts->slices;
    struct trace_event event = {slices->latest, .value = count, .pid = reading->client->task.pid,
                                .cpu = TRACE_NO_CPU};

    reading->parts->incidents->counts[reason] += count;
    if (count > 0)
        timeline_add_lost(slices_at(slices, slices->latest), event, reason);
}

static void take_losses(const struct reading *reading, uint64_t bad_count)
{
    struct gpu_client *client = reading->client;
    struct gpu_reader *reader = &client->reader;
    uint64_t dropped = gpu_reader_take_count(reader, GPU_DROPPED_WORK);
    uint64_t dropped_time = gpu_reader_take_count(reader, GPU_DROPPED_TIME);
    uint64_t dropped_by_driver = gpu_reader_take_count(reader, GPU_DROPPED_BY_DRIVER);
    uint64_t untimed = gpu_reader_take_count(reader, GPU_UNTIMED_WORK);

    if (dropped || dropped_time)
        gpu_amounts_add_lost(reading->parts, client, dropped, dropped_time);
    if (dropped || dropped_by_driver || reader->skips)
        gpu_idle_blind(client, reading->now);

    mark_lost(reading, untimed, LOSS_GPU_UNTIMED);
    mark_lost(reading, dropped_by_driver, LOSS_GPU_DROPPED);
    mark_lost(reading, bad_count + reader->skips, LOSS_GPU_CORRUPT);
    reader->skips = 0;
    client->lost_work_count += untimed + dropped + dropped_by_driver;
}

static void update_status(const struct reading *reading, uint64_t bad_count)
{
    static const enum gpu_state by_shim_state[GPU_SHIM_STATE_COUNT] = {
        [GPU_SHIM_OFF] = GPU_OFF,
        [GPU_SHIM_NO_LIBRARY] = GPU_NO_LIBRARY,
        [GPU_SHIM_REFUSED] = GPU_OTHER_TOOL,
        [GPU_SHIM_DISPLACED] = GPU_DISPLACED,
        [GPU_SHIM_FAILED] = GPU_FAILED,
    };
    const struct gpu_reader *reader = &reading->client->reader;
    struct gpu_status *status = &reading->client->status;
    enum gpu_state problem = by_shim_state[reader->header->state % GPU_SHIM_STATE_COUNT];

    if (status->state == GPU_CORRUPT)
        return;

    status->error = reader->header->error;
    if (bad_count > 0 || !gpu_reader_is_intact(reader))
        status->state = GPU_CORRUPT;
    else if (problem)
        status->state = (uint16_t)problem;
    else if (!reader->slot)
        status->state = GPU_CROWDED;
    else
        status->state = reader->header->has_refused_tool ? GPU_REFUSED_TOOL : GPU_RECORDED;
    reading->parts->incidents->counts[LOSS_GPU_CORRUPT] += !gpu_reader_is_intact(reader);
}

void gpu_records_write_off(const struct source_parts *parts, struct gpu_client *client)
{
    if (client->is_written_off)
        return;

    uint64_t awaited = gpu_join_count_awaited(&client->join, parts->slices->stop_time);
    parts->incidents->counts[LOSS_GPU_UNREPORTED] +=
        awaited - MINIMUM(awaited, client->lost_work_count);
    client->is_written_off = true;
}

void gpu_records_read(const struct source_parts *parts, struct gpu_idle *idle,
                      struct gpu_client *client, uint64_t now)
{
    struct reading reading = {parts, idle, client, now};
    bool has_stale_rules = gpu_samples_era(client, now) > client->epoch;
    /* Before the records, so that all that came before it are then read. */
    uint32_t state = client->reader.header->state;

    if (gpu_dictionary_renew(&client->dictionary) || has_stale_rules)
        gpu_reader_begin_epoch(&client->reader, client->epoch = now);

    uint64_t bad_count = take_records(&reading);
    retry_early_work(&reading);
    take_losses(&reading, bad_count);
    update_status(&reading, bad_count);
    if (client->ended_at || state == GPU_SHIM_DISPLACED || state == GPU_SHIM_FAILED)
        gpu_records_write_off(parts, client);
}
