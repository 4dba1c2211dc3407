#include "daemon/collector/sources/gpu/gpu.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/sources/gpu/amounts.h"
#include "daemon/collector/sources/gpu/clients.h"
#include "daemon/collector/sources/gpu/finder.h"
#include "daemon/collector/sources/gpu/history.h"
#include "daemon/collector/sources/gpu/idle.h"
#include "daemon/collector/sources/gpu/records.h"
#include "daemon/collector/sources/gpu/runtimes.h"
#include "daemon/collector/sources/gpu/shedding.h"
#include "lib/profile/derived/types.h"

#define READING_INTERVAL (50 * MILLISECOND)
#define UNHEARD_LIMIT 16384

/* From the end of some work until it is read. The shim flushes ten times a second. */
#define RECORD_LATENCY (300 * MILLISECOND)

/* How long a slice, and a gap, may wait for work that has been launched and has not come. */
#define SLICE_PATIENCE (1200 * MILLISECOND)
#define GAP_PATIENCE (5 * SECOND)

/*
 * What one reading gives all clients together: time, and room in the pipeline. If some are left
 * behind, the next follows soon, after the collector has seen to its other work.
 */
#define READING_TIME (10 * MILLISECOND)
#define READING_SIZE (4U << 20)
#define CATCHING_UP_PAUSE (2 * MILLISECOND)

/* How many readings the last slice waits for clients that are behind. */
#define OVERTIME_LIMIT 100

struct gpu {
    const struct source_parts *parts;
    struct gpu_idle idle;
    bool wants_gaps;
    struct gpu_clients clients;

    VECTOR(struct shim_record) unheard;
    uint64_t next_reading;
    uint64_t next_sweep;
    /* Some client has records to be read or amounts to be submitted. */
    bool is_behind;
    /* Where in the table the next reading begins: at the first client that had no turn. */
    size_t first_position;
    unsigned overtime;
    /* The last slice has had all the work that it will get. */
    bool is_over;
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
    bpf_program__set_autoload(parts->bpf->progs.follow_rename, true);
    return 1;
}

/* Whether they show what a thread did for a time that is over, on or off the CPU. */
static bool is_of_thread_time(const struct stacks *stacks)
{
    return stacks->origin == STACKS_FROM_BPF &&
           (stacks->record.source == SOURCE_CPU || stacks->record.source == SOURCE_WAIT);
}

static void observe(void *state, struct sample *sample)
{
    struct gpu *gpu = state;
    const struct stacks *stacks = sample->stacks;
    const struct sample_record *record = &stacks->record;
    struct gpu_client *client = gpu_clients_find(&gpu->clients, &record->task);

    if (client && stacks->seeks_runtimes)
        gpu_runtimes_end_search(client, sample, clock_now());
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

    gpu_clients_deinit(&gpu->clients);
    gpu_idle_sweep(&gpu->idle, &gpu->clients.by_id);
    vector_deinit(&gpu->unheard);
}

static void accept_record(void *state, enum record_type type, struct cursor *bytes)
{
    struct gpu *gpu = state;

    (void)type;
    if (gpu->unheard.count < UNHEARD_LIMIT)
        vector_push(&gpu->unheard, cursor_value(bytes, struct shim_record));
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
    gpu_runtimes_seek(gpu->parts, client);
}

/* Until when all of a client's work is known, given that what is overdue is waited for. */
static uint64_t known_until(struct gpu_client *client, uint64_t now)
{
    if (!gpu_client_is_attached(client))
        return client->heard_at && client->is_being_sought ? now - SLICE_PATIENCE : now;
    if (client->ended_at && !client->is_behind)
        return now;

    /* Its devices may have been busy with work that is still unread. */
    if (client->read_until + GAP_PATIENCE < now)
        gpu_idle_blind(client, now - GAP_PATIENCE);
    return MINIMUM(MAXIMUM(client->read_until, now - GAP_PATIENCE) - RECORD_LATENCY,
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

/* Each tenant has the same weight, and shares it among its busy clients. */
static double weight_of(const struct gpu_client *client)
{
    return client->is_busy ? 1.0 / (double)client->account.tenant->busy_count : 0;
}

/* Returns their weight. */
static double find_busy_clients(const struct map *clients)
{
    struct gpu_client *client;
    double weight = 0;

    map_for_each(clients, client)
        client->account.tenant->busy_count = 0;
    map_for_each(clients, client) {
        client->is_busy = gpu_client_is_attached(client) &&
                          (client->due.count > 0 || gpu_reader_has_unread(&client->reader));
        weight += client->is_busy && client->account.tenant->busy_count++ == 0;
    }
    return weight;
}

/* A fraction of what is left of the whole. */
static struct gpu_allowance share_of(const struct gpu *gpu, struct gpu_allowance whole,
                                     double fraction)
{
    uint64_t now = clock_now();
    size_t size = gpu->parts->pipeline->waiting_size;

    if (now >= whole.deadline || size >= whole.pipeline_size)
        return (struct gpu_allowance){0};
    return (struct gpu_allowance){now + (uint64_t)((double)(whole.deadline - now) * fraction),
                                  size + 1 +
                                      (size_t)((double)(whole.pipeline_size - size) * fraction)};
}

static void serve(struct gpu *gpu, struct gpu_client *client, struct gpu_allowance allowance,
                  uint64_t now)
{
    /* First, so that a client cannot make amounts faster than they are submitted. */
    gpu_amounts_submit(gpu->parts, client, allowance.pipeline_size);
    gpu_runtimes_teach(client, now);
    if (!gpu->is_over)
        gpu_records_read(gpu->parts, gpu->wants_gaps ? &gpu->idle : NULL, client, allowance, now);

    gpu_shedding_count(client);
    gpu_shedding_enforce(&gpu->clients, &gpu->idle, now);
}

/* Gives each attached client a turn. */
static void serve_clients(struct gpu *gpu, uint64_t now)
{
    const struct map *clients = &gpu->clients.by_id;
    struct gpu_allowance whole = {clock_now() + READING_TIME,
                                  gpu->parts->pipeline->waiting_size + READING_SIZE};
    size_t first = gpu->first_position;
    struct gpu_client *client;
    bool has_skipped = false;
    double weight = find_busy_clients(clients);

    for (int lap = 0; lap < 2; lap++) {
        for (size_t position = lap ? 0 : first;
             (client = map_next(clients, &position)) && (!lap || position <= first);) {
            if (!gpu_client_is_attached(client))
                continue;

            struct gpu_allowance allowance =
                share_of(gpu, whole, weight > weight_of(client) ? weight_of(client) / weight : 1);
            if (!allowance.deadline && !has_skipped)
                gpu->first_position = position - 1;
            has_skipped |= !allowance.deadline;
            weight -= weight_of(client);
            serve(gpu, client, allowance, now);
        }
    }
}

/* Returns until when the work of all clients is known. */
static uint64_t read_clients(struct gpu *gpu, uint64_t now)
{
    struct gpu_client *client;
    uint64_t until = now;

    /* First, so that one that has ended is then read to its end. */
    map_for_each(&gpu->clients.by_id, client)
        gpu_client_check_life(client, gpu->parts->processes, now);
    serve_clients(gpu, now);

    gpu->is_behind = false;
    map_for_each(&gpu->clients.by_id, client) {
        gpu_finder_advance(gpu->parts->workers, client, now);
        until = MINIMUM(until, known_until(client, now));
        gpu->is_behind |= gpu_client_is_attached(client) && client->is_behind && !gpu->is_over;
    }
    return until;
}

/* Once slices are complete, their amounts are due. */
static void close_slices(struct gpu *gpu, uint64_t now)
{
    uint64_t complete_until = MINIMUM(gpu->complete_until, now);
    struct gpu_client *client;

    map_for_each(&gpu->clients.by_id, client) {
        if (!gpu_client_is_attached(client))
            continue;

        if (gpu->is_over) {
            gpu_records_give_up_early_work(gpu->parts, client, now);
            gpu_records_write_off(gpu->parts, client);
        }
        client->late_until = complete_until;
        gpu->is_behind |= gpu_amounts_make_due(client, gpu->is_over ? FOREVER : complete_until);
        gpu_shedding_count(client);
    }
    gpu_shedding_enforce(&gpu->clients, &gpu->idle, now);
}

static void sweep(struct gpu *gpu, uint64_t settled_until, uint64_t now)
{
    struct gpu_client *client;

    map_for_each(&gpu->clients.by_id, client) {
        if (!gpu_client_is_attached(client))
            continue;

        gpu_join_sweep(&client->join, now);
        gpu_history_trim(client, MINIMUM(gpu_idle_oldest_gap(client), settled_until), now);
        if (client->ended_at && client->ended_at + SECOND < settled_until && !client->is_behind &&
            gpu_amounts_bytes(client) == 0)
            gpu_client_detach(client);
    }

    gpu_shedding_tend(&gpu->clients, now);
    gpu_idle_sweep(&gpu->idle, &gpu->clients.by_id);
    gpu_clients_sweep(&gpu->clients, now);
    gpu->next_sweep = now + SECOND;
}

static void advance(void *state, const struct turn *turn)
{
    struct gpu *gpu = state;
    uint64_t now = turn->now;
    uint64_t stop_time = gpu->parts->slices->stop_time;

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
    if (gpu->is_behind && now >= stop_time && gpu->overtime++ < OVERTIME_LIMIT)
        gpu->complete_until = MINIMUM(gpu->complete_until, stop_time - 1);

    /* The last slice is about to be sealed, so there is no more waiting for anything. */
    gpu->is_over |= MINIMUM(gpu->complete_until, now) >= stop_time;
    if (gpu->is_over)
        until = gpu->complete_until = FOREVER;
    gpu_idle_settle(&gpu->idle, &gpu->clients.by_id, until);
    close_slices(gpu, now);

    if (now >= gpu->next_sweep)
        sweep(gpu, until, now);
    gpu->next_reading = gpu->is_behind ? clock_now() + CATCHING_UP_PAUSE : now + READING_INTERVAL;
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
            return gpu->next_reading + (gpu->is_behind ? 0 : READING_INTERVAL);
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
