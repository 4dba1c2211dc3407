#include "daemon/collector/sources/gpu/gpu.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/clients.h"
#include "daemon/collector/sources/gpu/finder.h"
#include "daemon/collector/sources/gpu/history.h"
#include "daemon/collector/sources/gpu/idle.h"
#include "daemon/collector/sources/gpu/records.h"
#include "lib/profile/types.h"

#define READING_INTERVAL (50 * MILLISECOND)
#define UNHEARD_LIMIT 16384

/* From the end of some work until it is read. The shim flushes ten times a second. */
#define RECORD_LATENCY (300 * MILLISECOND)

/* How long a slice, and a gap, may wait for work that has been launched and has not come. */
#define SLICE_PATIENCE (1200 * MILLISECOND)
#define GAP_PATIENCE (5 * SECOND)

struct gpu {
    const struct source_parts *parts;
    struct gpu_idle idle;
    bool wants_gaps;
    struct gpu_clients clients;

    VECTOR(struct shim_record) unheard;
    uint64_t next_reading;
    uint64_t next_sweep;
    /* Slices that end by this time have had all that they will get. */
    uint64_t complete_until;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct gpu *gpu = state;
    uint32_t measures = parts->request->measures;
    if (!(measures & MEASURE_GPU))
        return 0;

    *gpu = (struct gpu){parts, {parts}, measures & MEASURE_GPU_IDLE, .complete_until = FOREVER};
    parts->streams[SOURCE_GPU] = (struct slice_stream){PROFILE_TYPE_GPU, PROFILE_UNIT_TIME};
    if (gpu->wants_gaps)
        parts->streams[SOURCE_GPU_IDLE] =
            (struct slice_stream){PROFILE_TYPE_GPU_IDLE, PROFILE_UNIT_TIME};
    bpf_program__set_autoload(parts->bpf->progs.follow_rename, true);
    return 1;
}

/* Whether they show what a thread did for a time that is over, on or off the CPU. */
static bool is_of_thread_time(const struct stacks *stacks)
{
    return stacks->origin == STACKS_FROM_BPF && stacks->record.source <= SOURCE_WAIT;
}

static void observe(void *state, struct sample *sample)
{
    struct gpu *gpu = state;
    const struct stacks *stacks = sample->stacks;
    const struct sample_record *record = &stacks->record;
    struct gpu_client *client = gpu_clients_find(&gpu->clients, &record->task);

    if (client && record->source == SOURCE_GPU && record->generation == 0)
        client->is_probing = false;
    if (!is_of_thread_time(stacks))
        return;

    if ((!client || !client->heard_at) && (record->flags & SAMPLE_HAS_USER_STACK) &&
        gpu_finder_is_newly_suspect(stacks->process)) {
        client = gpu_clients_meet(&gpu->clients, &record->task, stacks->process, clock_now());
        if (client)
            gpu_finder_note_new_mappings(client, clock_now());
    }
    if (client && gpu->wants_gaps && gpu_client_is_attached(client))
        gpu_history_add(client, TAKE(sample->stacks));
}

/* Lets go of every buffer, so that shims need not wait to find that we have gone. */
static void stop(void *state)
{
    struct gpu *gpu = state;
    struct gpu_client *client;

    map_for_each(&gpu->clients.by_id, client)
        gpu_client_detach(client);
}

static void accept_record(void *state, enum record_type type, struct cursor bytes)
{
    struct gpu *gpu = state;

    (void)type;
    if (gpu->unheard.count < UNHEARD_LIMIT)
        vector_push(&gpu->unheard, cursor_value(&bytes, struct shim_record));
}

static void hear(struct gpu *gpu, const struct shim_record *record, uint64_t now)
{
    struct sample_record sample = {
        .time = record->time, .task = record->task, .flags = SAMPLE_HAS_USER_STACK};
    struct process *process = processes_find(gpu->parts->processes, &sample);
    struct gpu_client *client = gpu_clients_meet(&gpu->clients, &record->task, process, now);

    process_release(process);
    if (!client) {
        gpu->parts->incidents->counts[LOSS_PROCESS_TABLE_FULL]++;
        return;
    }

    /* Whatever was thought of it before, it may be about to end. */
    if (!client->heard_at)
        gpu->next_reading = client->next_search = client->search_count = 0;
    client->heard_at = record->time;
    gpu_finder_advance(gpu->parts->workers, client, now);
}

/* Until when all of a client's work is known, given that what is overdue is waited for. */
static uint64_t known_until(struct gpu_client *client, uint64_t now)
{
    if (!gpu_client_is_attached(client))
        return client->heard_at && client->is_being_sought ? now - SLICE_PATIENCE : now;
    if (client->is_probing)
        return now - SLICE_PATIENCE;
    if (client->ended_at)
        return now;

    return MINIMUM(now - RECORD_LATENCY,
                   gpu_join_oldest_awaited(&client->join, now - GAP_PATIENCE));
}

/* The time of the oldest of the clients' samples that is not yet in their history. */
static uint64_t oldest_unfinished_sample(const struct gpu *gpu)
{
    uint64_t oldest = FOREVER;

    vector_for_each(&gpu->parts->pipeline->waiting, sample) {
        const struct sample_record *record = &sample->stacks->record;

        if (is_of_thread_time(sample->stacks) && record->time < oldest &&
            gpu_clients_find(&gpu->clients, &record->task))
            oldest = record->time;
    }
    return oldest;
}

/* Returns until when the work of all clients is known. */
static uint64_t read_clients(struct gpu *gpu, uint64_t now)
{
    struct gpu_client *client;
    uint64_t until = now;

    map_for_each(&gpu->clients.by_id, client) {
        /* First, so that one that has ended is then read to its end. */
        gpu_client_check_life(client, gpu->parts->processes, now);
        if (gpu_client_is_attached(client))
            gpu_records_read(gpu->parts, gpu->wants_gaps ? &gpu->idle : NULL, client, now);
        gpu_finder_advance(gpu->parts->workers, client, now);
        until = MINIMUM(until, known_until(client, now));
    }
    return until;
}

static void sweep(struct gpu *gpu, uint64_t settled_until, uint64_t now)
{
    struct gpu_client *client;

    map_for_each(&gpu->clients.by_id, client) {
        if (!gpu_client_is_attached(client))
            continue;

        gpu_join_sweep(&client->join, now);
        gpu_history_trim(client, MINIMUM(gpu_idle_oldest_gap(client), settled_until), now);
        if (client->ended_at && client->ended_at + SECOND < settled_until &&
            client->amounts.count == 1)
            gpu_client_detach(client);
    }

    gpu_idle_sweep(&gpu->idle, &gpu->clients.by_id);
    gpu_clients_sweep(&gpu->clients, now);
    gpu->next_sweep = now + SECOND;
}

static void advance(void *state, const struct turn *turn)
{
    struct gpu *gpu = state;
    uint64_t now = turn->now;
    struct gpu_client *client;

    vector_for_each(&gpu->unheard, record)
        hear(gpu, record, now);
    gpu->unheard.count = 0;

    if (now < gpu->next_reading)
        return;

    uint64_t until = read_clients(gpu, now);
    if (gpu->wants_gaps) {
        uint64_t judged_until =
            gpu_neighbours_advance(&gpu->idle.neighbours, gpu->parts->workers, &gpu->clients, now);

        until = MINIMUM(until, judged_until);
        until = MINIMUM(until, oldest_unfinished_sample(gpu));
    }
    gpu->complete_until = until < now ? MAXIMUM(until, now - SLICE_PATIENCE) : FOREVER;
    gpu->next_reading = now + READING_INTERVAL;

    /* The last slice is about to be sealed, so there is no more waiting for anything. */
    bool is_over = MINIMUM(gpu->complete_until, now) >= gpu->parts->slices->stop_time;
    if (is_over)
        until = FOREVER;
    gpu_idle_settle(&gpu->idle, &gpu->clients.by_id, until);

    map_for_each(&gpu->clients.by_id, client) {
        if (!gpu_client_is_attached(client))
            continue;

        if (is_over)
            gpu_records_write_off(gpu->parts, client);
        gpu_amounts_submit(gpu->parts, client, gpu->complete_until);
    }
    if (now >= gpu->next_sweep)
        sweep(gpu, until, now);
}

static uint64_t settle(void *state, const struct turn *turn)
{
    (void)turn;
    return ((struct gpu *)state)->complete_until;
}

static uint64_t deadline(const void *state)
{
    const struct gpu *gpu = state;
    const struct gpu_client *client;

    map_for_each(&gpu->clients.by_id, client) {
        if (gpu_client_is_attached(client) || gpu->complete_until != FOREVER)
            return gpu->next_reading + READING_INTERVAL;
    }
    return FOREVER;
}

static void describe(const void *state, struct collector_status *status)
{
    gpu_clients_describe(&((const struct gpu *)state)->clients, status);
}

const struct source gpu_source = {
    .state_size = sizeof(struct gpu),
    .record_types = 1 << RECORD_SHIM,
    .configure = configure,
    .accept_record = accept_record,
    .observe = observe,
    .advance = advance,
    .settle = settle,
    .deadline = deadline,
    .describe = describe,
    .stop = stop,
};
