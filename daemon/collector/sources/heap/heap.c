/*
 * The source of `alloc`, `heap` and `last_heap`. The heap shim keeps the totals in each process,
 * and this reads them where a slice ends.
 */
#include "bpf/sampler.skel.h"
#include "daemon/collector/sources/heap/finder.h"
#include "daemon/collector/sources/heap/readings.h"
#include "daemon/collector/sources/heap/samples.h"

#define UNHEARD_LIMIT 16384

/* How long a slice waits for buffers that are being opened or sought. */
#define FINDER_PATIENCE SECOND
#define LIFE_CHECK_INTERVAL (50 * MILLISECOND)

/* What one turn gives all entries together, and one client before the next has its go. */
#define TURN_TIME (10 * MILLISECOND)
#define PIPELINE_ROOM (8U << 20)
#define ENTRIES_AT_ONCE 16
#define CATCHING_UP_PAUSE (2 * MILLISECOND)
/* After this an entry no longer waits for room, and goes without its stack. */
#define ENTRY_PATIENCE (5 * SECOND)

struct heap {
    const struct source_parts *parts;
    struct heap_clients clients;
    struct heap_finder finder;

    VECTOR(struct shim_record) unheard;
    uint64_t overflow_count;
    uint64_t checked_at;
    /* The end of the last slice that has been read. */
    uint64_t taken_until;
    bool has_due;
    size_t next_client;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct heap *heap = state;
    if (!(parts->request->measures & (MEASURE_ALLOC | MEASURE_HEAP | MEASURE_LAST_HEAP)))
        return 0;

    heap->parts = parts;
    heap->finder.clients = &heap->clients;
    heap_clients_init(&heap->clients, parts);
    bpf_program__set_autoload(parts->bpf->progs.follow_heap_shim, true);
    return 1;
}

static void start(void *state)
{
    struct heap *heap = state;

    heap->taken_until = heap->parts->slices->origin;
}

static void conclude(void *state)
{
    struct heap *heap = state;

    vector_for_each(&heap->clients.all, client) {
        if (heap->parts->request->awaits_exec)
            heap_reader_acknowledge(&(*client)->reader, HEAP_CLOSED);
    }
}

static void stop(void *state)
{
    struct heap *heap = state;

    heap_finder_deinit(&heap->finder);
    heap_clients_deinit(&heap->clients);
    vector_deinit(&heap->unheard);
}

static void accept_record(void *state, enum record_type type, struct cursor *bytes)
{
    struct heap *heap = state;

    (void)type;
    if (heap->unheard.count < UNHEARD_LIMIT)
        vector_push(&heap->unheard, cursor_value(bytes, struct shim_record));
    else
        heap->overflow_count++;
}

/* An incident for each window, so that any range of time shows it. */
static void report_problems(struct heap *heap, struct heap_client *client, struct slice *slice)
{
    uint32_t problems = client->header.problems;
    uint32_t fresh = problems & ~client->reported_problems;

    if (fresh & HEAP_IS_BYPASSED)
        heap_finder_complain(&heap->finder, &client->task,
                             "has a malloc that comes before the heap shim's, so only its calls of "
                             "mmap are seen; put the shim first in LD_PRELOAD, and link the "
                             "allocator as a shared library");
    if (fresh & HEAP_HAS_BAD_INTERVAL)
        heap_finder_complain(&heap->finder, &client->task,
                             "uses the usual sampling interval, since " HEAP_INTERVAL_EXPECTED);

    if (fresh || slice->ends_at_boundary) {
        slice->profile->incidents[LOSS_HEAP_BYPASSED] += !!(problems & HEAP_IS_BYPASSED);
        slice->profile->incidents[LOSS_HEAP_UNREAD] += !!(problems & HEAP_HAS_LOST_BLOCKS);
    }
    client->reported_problems |= problems;
}

static void take_slice(struct heap *heap, struct slice *slice, uint64_t now)
{
    const struct slices *slices = heap->parts->slices;
    bool ends_window = (slice->end - slices->origin) % slices->settings.window == 0;

    heap_clients_check_lives(&heap->clients, now);
    if (heap->parts->request->awaits_exec)
        heap_clients_end_lingering(&heap->clients, slice);
    heap_readings_take(&heap->clients, slice);
    vector_for_each(&heap->clients.all, client) {
        report_problems(heap, *client, slice);
        (*client)->lingers &= !ends_window || heap->parts->request->awaits_exec;
    }
    heap->taken_until = slice->end;
    heap->has_due = true;
}

static void take_slices(struct heap *heap, const struct turn *turn)
{
    vector_for_each(&heap->parts->slices->open, entry) {
        struct slice *slice = *entry;
        bool is_awaited = heap_finder_is_busy(&heap->finder, slice->end);

        if (slice->end <= heap->taken_until)
            continue;
        if (slice->end > turn->drained_until ||
            (is_awaited && turn->now < slice->end + FINDER_PATIENCE))
            return;

        slice->profile->incidents[LOSS_HEAP_UNREAD] += is_awaited && slice->ends_at_boundary;
        take_slice(heap, slice, turn->now);
    }
}

/* Merges those that have waited for too long into one of each kind, with no stack. */
static void give_up_overdue(struct heap *heap, struct heap_client *client, uint64_t now)
{
    struct heap_entry *entries = client->due.items;
    size_t kept = 0;

    if (client->due.count == 0 || now < entries->time + ENTRY_PATIENCE)
        return;

    vector_for_each(&client->due, entry) {
        struct heap_entry *last = &entries[kept ? kept - 1 : 0];

        if (kept > 0 && last->slice == entry->slice && last->source == entry->source) {
            heap_amount_add(&last->amount, entry->amount);
            entry->slice->pending_count--;
        } else {
            entries[kept++] = (struct heap_entry){entry->slice, entry->amount, entry->time,
                                                  entry->source, .loss = LOSS_WAIT_UNREAD};
        }
    }
    client->due.count = kept;
    heap_samples_submit(heap->parts, client, kept);
}

static void submit_entries(struct heap *heap, uint64_t now)
{
    const struct heap_clients *clients = &heap->clients;
    uint64_t deadline = clock_now() + TURN_TIME;

    vector_for_each(&clients->all, client)
        give_up_overdue(heap, *client, now);

    for (size_t idle_count = 0; idle_count < clients->all.count; idle_count++) {
        struct heap_client *client = clients->all.items[heap->next_client % clients->all.count];

        if (client->due.count > 0) {
            if (heap->parts->pipeline->waiting_size >= PIPELINE_ROOM || clock_now() >= deadline)
                return;
            heap_samples_submit(heap->parts, client, ENTRIES_AT_ONCE);
            idle_count = SIZE_MAX;
        }
        heap->next_client++;
    }
    heap->has_due = false;
}

/* The open slice does not grow, so that a process that has ended is read soon. */
static void check_lives(struct heap *heap, uint64_t now)
{
    struct slices *slices = heap->parts->slices;
    struct slice *slice = slices_at(slices, slices->latest);

    heap->checked_at = now;
    if (heap_clients_check_lives(&heap->clients, now) && slice)
        slice->is_urgent = true;
}

static void advance(void *state, const struct turn *turn)
{
    struct heap *heap = state;
    bool is_check_due =
        turn->is_housekeeping || (turn->processes_changed_at > heap->checked_at &&
                                  turn->now > heap->checked_at + LIFE_CHECK_INTERVAL);

    vector_for_each(&heap->unheard, record)
        heap_finder_hear(&heap->finder, record);
    heap->unheard.count = 0;
    heap_finder_advance(&heap->finder,
                        heap->parts->bpf->bss->counters.heap_shims_unheard + heap->overflow_count,
                        turn->now);

    if (is_check_due)
        check_lives(heap, turn->now);
    take_slices(heap, turn);
    if (heap->has_due)
        submit_entries(heap, turn->now);
    if (is_check_due)
        heap_clients_sweep(&heap->clients);
}

static uint64_t settle(void *state, const struct turn *turn)
{
    (void)turn;
    return ((struct heap *)state)->taken_until;
}

static uint64_t deadline(const void *state)
{
    return ((const struct heap *)state)->has_due ? clock_now() + CATCHING_UP_PAUSE : FOREVER;
}

static void describe(const void *state, struct collector_status *status)
{
    status->heap_buffers = ((const struct heap *)state)->finder.buffer_count;
}

const struct source heap_source = {
    .state_size = sizeof(struct heap),
    .record_types = 1 << RECORD_HEAP_SHIM,
    .configure = configure,
    .start = start,
    .accept_record = accept_record,
    .advance = advance,
    .settle = settle,
    .deadline = deadline,
    .describe = describe,
    .conclude = conclude,
    .stop = stop,
};
