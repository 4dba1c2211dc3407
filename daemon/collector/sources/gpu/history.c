#include "daemon/collector/sources/gpu/history.h"

#include "daemon/collector/sources/gpu/samples.h"
#include "lib/profile/builder.h"

#define SAMPLE_LIMIT 16384
#define AGE_LIMIT (60 * SECOND)
#define THREAD_LIMIT 256

/* A thread's first launch comes after the gap that it ends. */
#define OTHER_THREADS_AGE_LIMIT (2 * SECOND)

struct gap {
    const struct source_parts *parts;
    struct gpu_device device;
    uint32_t tid;
    uint64_t begin;
    uint64_t end;
    /* The samples that end within it. The thread's own all do, since it then ran to launch. */
    struct stacks *const *first;
    struct stacks *const *after;
    bool is_shared;
};

/* Its vectors may have as much spare room as they have frames. */
static size_t bytes_of(const struct stacks *stacks)
{
    return stacks_size(stacks) * 2;
}

static void forget(struct gpu_client *client, struct stacks *stacks)
{
    client->history_bytes -= bytes_of(stacks);
    stacks_destroy(stacks);
}

void gpu_history_add(struct gpu_client *client, struct stacks *stacks)
{
    size_t index =
        vector_partition_point(&client->history, kept, (*kept)->record.time <= stacks->record.time);

    vector_splice(&client->history, index, 0, &stacks, 1);
    client->history_bytes += bytes_of(stacks);
    if (!gpu_account_draw(&client->account, bytes_of(stacks)))
        gpu_history_shrink(client);
}

void gpu_history_shrink(struct gpu_client *client)
{
    size_t count = (client->history.count + 1) / 2;

    for (size_t i = 0; i < count; i++) {
        client->history_since =
            MAXIMUM(client->history_since, client->history.items[i]->record.time);
        forget(client, client->history.items[i]);
    }
    if (count < client->history.count)
        vector_remove(&client->history, 0, count);
    else
        vector_deinit(&client->history);
}

void gpu_history_note_thread(struct gpu_client *client, uint64_t key)
{
    if (client->launching_threads.count == THREAD_LIMIT)
        vector_remove(&client->launching_threads, 0, 1);
    vector_push(&client->launching_threads, key);
}

void gpu_history_trim(struct gpu_client *client, uint64_t needed_since, uint64_t now)
{
    struct map launching = {0};
    size_t left = client->history.count;
    size_t kept = 0;

    vector_for_each(&client->launching_threads, key)
        map_set(&launching, gpu_client_tid(client, *key), client);

    vector_for_each(&client->history, entry) {
        uint64_t time = (*entry)->record.time;
        bool is_needed = time + OTHER_THREADS_AGE_LIMIT > now ||
                         (time > needed_since && map_get(&launching, (*entry)->record.task.tid));
        bool fits = left-- <= SAMPLE_LIMIT && time + AGE_LIMIT > now;

        if (is_needed && !fits)
            client->history_since = time;
        if (is_needed && fits)
            client->history.items[kept++] = *entry;
        else
            forget(client, *entry);
    }
    client->history.count = kept;
    map_deinit(&launching);
}

static void add_share(const struct gap *gap, const struct stacks *stacks, uint64_t value)
{
    struct slice *slice = slices_at(gap->parts->slices, stacks->record.time);
    if (!slice || value == 0)
        return;

    struct profile_total total = recorder_describe(gap->parts->recorder, stacks, slice);
    if (gap->is_shared && total.loss != LOSS_PROFILE_FULL)
        total.stack = profile_add_marker(slice->profile, total.stack, GPU_SHARED_MARKER);

    total.stream = slice->streams[SOURCE_GPU_IDLE];
    total.labels = gpu_leaves_add_labels(slice->profile, total.labels, &gap->device);
    total.count = 1;
    total.value = value;
    profile_add_total(slice->profile, total);
}

/*
 * Returns their sum. A wait's id is when it began, and one that was sampled stands for more than
 * its own length.
 */
static uint64_t add_waits(const struct gap *gap)
{
    uint64_t sum = 0;

    for (struct stacks *const *entry = gap->first; entry < gap->after; entry++) {
        const struct sample_record *record = &(*entry)->record;
        if (record->task.tid != gap->tid || record->source != SOURCE_WAIT)
            continue;

        uint64_t overlap = record->time - MAXIMUM(record->wait.id, gap->begin);
        uint64_t length = MAXIMUM(record->time - record->wait.begin, 1UL);
        uint64_t share = (uint64_t)((unsigned __int128)overlap * record->value / length);

        share = MINIMUM(share, gap->end - gap->begin - sum);
        add_share(gap, *entry, share);
        sum += share;
    }
    return sum;
}

static uint64_t weight_of(const struct gap *gap, const struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;

    return record->task.tid == gap->tid && record->source == SOURCE_CPU ? record->value : 0;
}

/* Shares a length out among the CPU samples. Returns it, or 0 if there are none. */
static uint64_t share_out(const struct gap *gap, uint64_t length)
{
    uint64_t weight = 0;
    uint64_t left = length;

    for (struct stacks *const *entry = gap->first; entry < gap->after; entry++)
        weight += weight_of(gap, *entry);

    for (struct stacks *const *entry = gap->first; weight > 0; entry++) {
        uint64_t share = (uint64_t)((unsigned __int128)left * weight_of(gap, *entry) / weight);

        add_share(gap, *entry, share);
        weight -= weight_of(gap, *entry);
        left -= share;
    }
    return length - left;
}

static void add_forgotten(const struct gap *gap, const struct gpu_client *client, uint64_t value)
{
    struct slice *slice = slices_at(gap->parts->slices, gap->begin);
    if (!slice || value == 0)
        return;

    struct sample sample =
        gpu_samples_create_lost(gap->parts, client, slice, LOSS_GPU_GAP_TOO_LONG);
    struct gpu_leaf leaf = {1, value, SOURCE_GPU_IDLE, gap->device, .is_shared = gap->is_shared};
    gpu_leaves_add(&sample, &leaf, NULL, NULL);
    pipeline_submit(gap->parts->pipeline, sample);
}

uint64_t gpu_history_explain(const struct source_parts *parts, const struct gpu_client *client,
                             const struct gpu_interval *next, uint64_t begin, uint64_t end)
{
    uint64_t known_from = MINIMUM(MAXIMUM(begin, client->history_since), end);
    size_t first =
        vector_partition_point(&client->history, kept, (*kept)->record.time <= known_from);
    size_t after = first;

    while (after < client->history.count && client->history.items[after]->record.time <= end)
        after++;
    if (first == after && known_from == begin)
        return 0;

    struct gap gap = {parts,
                      gpu_client_device(client, next->work.device),
                      gpu_client_tid(client, next->launch.thread),
                      known_from,
                      end,
                      client->history.items + first,
                      client->history.items + after,
                      next->is_shared};
    add_forgotten(&gap, client, known_from - begin);

    uint64_t waited = add_waits(&gap);
    return known_from - begin + waited + share_out(&gap, end - known_from - waited);
}
