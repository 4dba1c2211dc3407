#include "daemon/collector/sources/heap/samples.h"

#include "daemon/collector/sources/shims/code.h"
#include "lib/base/input/moment.h"
#include "lib/profile/builder.h"

#define UNLOADED_MARKER "[unloaded code]"
#define PREPARING_LIMIT 4096

struct payload {
    struct heap_amount amount;
    uint64_t ended_at;
    struct heap_origin origin;
};

/* Labels are read again whenever the token differs, so their own is repeated. */
static struct stacks *create_stacks(const struct task_identity *task, struct process *process,
                                    uint64_t time)
{
    struct stacks *stacks = stacks_create_given(task, SAMPLE_HAS_USER_STACK, time, process);

    if (process->labels)
        stacks->record.task.cgroup_token = process->labels->token;
    memset(stacks->record.task.thread, 0, COMM_SIZE);
    return stacks;
}

static void add_nothing(void *source, struct sample *sample)
{
    (void)source;
    (void)sample;
}

void heap_samples_prepare(const struct source_parts *parts, const struct task_identity *task,
                          struct process *process)
{
    if (parts->pipeline->waiting.count > PREPARING_LIMIT)
        return;

    struct stacks *stacks = stacks_create_given(task, SAMPLE_HAS_USER_STACK, clock_now(), process);
    stacks->record.source = SOURCE_HEAP;
    stacks->seeks_runtimes = true;
    pipeline_submit(parts->pipeline, (struct sample){stacks, .add = add_nothing});
}

static void add_sample(void *recorder, struct sample *sample)
{
    const struct payload *payload = (const struct payload *)sample->payload.items;
    struct profile *profile = sample->slice->profile;

    /* A site is shared by all threads. */
    sample->stacks->record.task.tid = 0;
    struct profile_total total = recorder_describe(recorder, sample->stacks, sample->slice);

    if (payload->origin.unloaded_count > 0 && !loss_drops_stack(total.loss))
        total.stack = profile_add_marker(profile, total.stack, UNLOADED_MARKER);
    if (payload->origin.is_inherited)
        total.labels = profile_add_label(profile, total.labels, PROFILE_INHERITED_KEY, "true");
    if (payload->ended_at)
        total.labels = profile_add_label(profile, total.labels, PROFILE_ENDED_KEY,
                                         moment_format(payload->ended_at).text);

    total.stream = sample->slice->streams[sample->stacks->record.source];
    total.count = (payload->amount.blocks + HEAP_BLOCK_UNIT / 2) / HEAP_BLOCK_UNIT ?: 1;
    total.value = payload->amount.bytes;
    profile_add_total(profile, total);
}

static uint64_t own_key(const struct heap_client *client, uint64_t key)
{
    return hash_mix(hash_mix(client->attached_at, client->id), key);
}

static void add_python_frames(struct functions *functions, const struct heap_client *client,
                              const struct shim_path *path, struct stacks *stacks)
{
    AUTO_BUFFER struct buffer bytes = {0};

    stacks_add_chain(
        stacks, (struct runtime_chain){0, path->python_count, SHIM_RUNTIME, path->python_status},
        shim_path_python(path));

    for (size_t i = 0; i < path->python_count; i++) {
        struct runtime_frame *frame = &stacks->chains.items->frames.items[i];

        frame->key = own_key(client, frame->key);
        const struct shim_code *code =
            functions_has(functions, frame->key)
                ? NULL
                : heap_reader_code(&client->reader, heap_path_code_offsets(path)[i], &bytes);
        if (code)
            shim_code_teach(functions, code, frame->key, client->tenant);
    }
}

static void add_frames(const struct source_parts *parts, const struct heap_client *client,
                       const struct heap_entry *entry, struct stacks *stacks)
{
    AUTO_BUFFER struct buffer bytes = {0};
    const struct shim_path *path =
        entry->origin.path ? heap_reader_path(&client->reader, entry->origin.path, &bytes) : NULL;
    if (!path) {
        stacks->loss = entry->origin.path ? LOSS_HEAP_CORRUPT : entry->loss;
        return;
    }

    size_t skipped = MINIMUM((size_t)entry->origin.unloaded_count, (size_t)path->native_count);
    stacks->record.status = path->status;
    vector_append(&stacks->user_frames, shim_path_native(path) + skipped,
                  path->native_count - skipped);
    if (path->python_count > 0 || path->python_status)
        add_python_frames(parts->functions, client, path, stacks);
}

static void submit(const struct source_parts *parts, const struct heap_client *client,
                   const struct heap_entry *entry)
{
    struct payload payload = {entry->amount, entry->source == SOURCE_ALLOC ? 0 : client->ended_at,
                              entry->origin};
    struct sample sample = {create_stacks(&client->task, client->process, entry->time),
                            .slice = entry->slice, .add = add_sample, .source = parts->recorder};

    sample.stacks->record.source = entry->source;
    add_frames(parts, client, entry, sample.stacks);
    buffer_append_value(&sample.payload, payload);
    entry->slice->pending_count--;
    pipeline_submit(parts->pipeline, sample);
}

void heap_samples_submit(const struct source_parts *parts, struct heap_client *client, size_t count)
{
    for (; count > 0 && client->due.count > 0; count--)
        submit(parts, client, &client->due.items[--client->due.count]);
    if (client->due.count == 0)
        vector_deinit(&client->due);
}
