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

/* A dictionary is renewed at either size, and no more often than this for the sake of lost keys. */
#define RENEWAL_SIZE (32U << 20)
#define RENEWAL_COUNT 200000
#define REPAIR_INTERVAL (10 * SECOND)

/* A turn reads no more than this, which bounds how far it overdraws the budget. */
#define TURN_LIMIT (1U << 20)
#define BYTES_PER_CLOCK_READING 4096

struct reading {
    const struct source_parts *parts;
    struct gpu_idle *idle;
    struct gpu_client *client;
    uint64_t now;
    struct gpu_allowance allowance;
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
    timeline_add(slices_at(slices, launch->time), &event, NULL, 0);
}

static bool take_launch(const struct reading *reading, struct cursor record)
{
    struct gpu_launch launch = cursor_value(&record, struct gpu_launch);

    launch.time -= (uint64_t)reading->client->clock_offset;
    if (record.failed || launch.time > reading->now)
        return false;

    launch.range =
        gpu_ranges_resolve(&reading->client->ranges, &reading->client->dictionary, launch.range);
    gpu_join_add(&reading->client->join, &launch);
    add_launch_event(reading->parts->slices, reading->client, &launch);
    return true;
}

static bool take_definition(const struct reading *reading, uint32_t type, struct cursor record)
{
    struct gpu_client *client = reading->client;
    int result = gpu_dictionary_add(&client->dictionary, type, record);

    if (result > 0 && type == GPU_RECORD_PATH) {
        const struct shim_path *path =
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

/* Returns whether it made sense. */
static bool take_record(const struct reading *reading, uint32_t type, struct cursor record)
{
    struct gpu_client *client = reading->client;

    if (type == GPU_RECORD_LAUNCH)
        return take_launch(reading, record);
    if (type == GPU_RECORD_WORK)
        return take_work(reading, record);
    if (type == GPU_RECORD_RANGE)
        return !gpu_ranges_define(&client->ranges, &client->dictionary, record, reading->now);
    return take_definition(reading, type, record);
}

/* However short its turn, a client that has one reads something. */
static bool may_go_on(const struct reading *reading, uint64_t done)
{
    return done < TURN_LIMIT &&
           reading->parts->pipeline->waiting_size < reading->allowance.pipeline_size &&
           !gpu_amounts_are_backed_up(reading->client) &&
           (done == 0 || clock_now() < reading->allowance.deadline);
}

/* `end` is where the ring ended when the pass began. */
static void note_progress(struct gpu_client *client, uint64_t end, uint64_t now)
{
    if (client->is_behind && client->marked_position - client->reader.position - 1 < GPU_RING_SIZE)
        return;

    client->read_until = client->is_behind ? MAXIMUM(client->read_until, client->marked_at) : now;
    client->marked_position = end;
    client->marked_at = now;
}

/* Returns how many made no sense. */
static uint64_t take_records(struct reading *reading)
{
    struct gpu_client *client = reading->client;
    struct gpu_reader *reader = &client->reader;
    struct cursor record;
    uint64_t bad_count = 0;

    gpu_reader_begin_pass(reader, reading->now);
    reading->now = clock_now();

    uint64_t begin = reader->position;
    uint64_t end = reader->pass_end;
    client->is_behind = false;
    for (uint64_t next_check = 0;;) {
        uint64_t done = reader->position - begin;

        if (done >= next_check && !may_go_on(reading, done))
            client->is_behind = gpu_reader_cut_pass(reader);
        if (done >= next_check)
            next_check = done + BYTES_PER_CLOCK_READING;

        uint32_t type = gpu_reader_next(reader, &record);
        if (!type)
            break;
        bad_count += !take_record(reading, type, record);
    }

    gpu_reader_end_pass(reader, reading->now);
    note_progress(client, end, reading->now);
    return bad_count;
}

static void retry_early_work(const struct reading *reading)
{
    struct gpu_client *client = reading->client;
    size_t kept = 0;

    /* Its turn is over, and they can wait for as long as their launches may still be unread. */
    if (client->is_behind && client->early.count > 0 &&
        client->read_until < client->early.items->deadline)
        return;

    vector_for_each(&client->early, early) {
        bool is_last_chance =
            (client->ended_at && !client->is_behind) || client->read_until >= early->deadline;

        if (!add_work(reading, &early->work, is_last_chance))
            client->early.items[kept++] = *early;
    }
    client->early.count = kept;
    if (kept == 0)
        vector_deinit(&client->early);
}

void gpu_records_give_up_early_work(const struct source_parts *parts, struct gpu_client *client,
                                    uint64_t now)
{
    vector_for_each(&client->early, early)
        add_work(&(struct reading){parts, NULL, client}, &early->work, true);
    vector_deinit(&client->early);
    gpu_idle_blind(client, now);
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

void gpu_records_renew(struct gpu_client *client, uint64_t now)
{
    gpu_dictionary_renew(&client->dictionary);
    gpu_reader_begin_epoch(&client->reader, client->epoch = client->renewed_at = now);
    client->lacks_definitions = false;
}

static void keep_definitions_fresh(struct gpu_client *client, uint64_t now)
{
    const struct gpu_definitions *current = &client->dictionary.current;
    bool is_to_repair = client->lacks_definitions && !client->penalty_until &&
                        now > client->renewed_at + REPAIR_INTERVAL;

    if (is_to_repair || current->bytes >= RENEWAL_SIZE || current->by_key.count >= RENEWAL_COUNT)
        gpu_records_renew(client, now);
    else if (gpu_samples_era(client, now) > client->epoch)
        gpu_reader_begin_epoch(&client->reader, client->epoch = now);
}

static void take_news_of_ranges(const struct reading *reading)
{
    struct gpu_client *client = reading->client;

    if (client->ranges.has_cut)
        gpu_client_note_overrun(client, reading->parts->slices, "GPU range names", CUT_NAMES);

    /* The first launches use keys from before we came. */
    client->lacks_definitions |=
        client->ranges.has_missed && client->read_until > client->attached_at + SECOND;
    client->ranges.has_cut = client->ranges.has_missed = false;
}

void gpu_records_read(const struct source_parts *parts, struct gpu_idle *idle,
                      struct gpu_client *client, struct gpu_allowance allowance, uint64_t now)
{
    struct reading reading = {parts, idle, client, now, allowance};
    /* Before the records, so that all that came before it are then read. */
    uint32_t state = client->reader.header->state;

    client->ranges.keeps_numbers &= parts->slices->settings.keeps_events;
    keep_definitions_fresh(client, now);

    uint64_t bad_count = take_records(&reading);
    retry_early_work(&reading);
    take_losses(&reading, bad_count);
    take_news_of_ranges(&reading);
    update_status(&reading, bad_count);
    if (!client->is_behind &&
        (client->ended_at || state == GPU_SHIM_DISPLACED || state == GPU_SHIM_FAILED))
        gpu_records_write_off(parts, client);
}
