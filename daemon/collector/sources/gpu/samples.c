#include "daemon/collector/sources/gpu/samples.h"

#include "daemon/collector/sources/gpu/runtimes.h"
#include "daemon/collector/sources/shims/code.h"
#include "lib/base/hash/mix.h"
#include "lib/runtime/chain/walkers.h"

#define PREPARING_LIMIT 4096

/* Keys are a process's own choice, and must never stand for another's code. */
static uint64_t own_key(const struct gpu_client *client, uint64_t key)
{
    return (key ^ client->id) * HASH_MULTIPLIER + client->attached_at;
}

static void teach_function(struct functions *functions, const struct gpu_client *client,
                           enum runtime_id runtime, uint64_t key)
{
    const struct gpu_function *function =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_FUNCTION, key);
    if (!function || function->runtime != runtime)
        return;

    struct function_record record = {0, own_key(client, key), client->account.tenant->key, runtime,
                                     function->size};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append_value(&bytes, record);
    buffer_append(&bytes, function + 1, function->size);

    struct cursor added = cursor_over(bytes.items, bytes.count);
    functions_add(functions, &added, clock_now());
}

static void teach_code(struct functions *functions, const struct gpu_client *client, uint64_t key)
{
    const struct shim_code *code = gpu_dictionary_find(&client->dictionary, GPU_RECORD_CODE, key);

    if (code)
        shim_code_teach(functions, code, own_key(client, key), client->account.tenant->key);
}

/* Returns the launching thread's frames and then the waiter's, for the caller to free. */
static struct runtime_frame *copy_runtime_frames(struct functions *functions,
                                                 const struct gpu_client *client,
                                                 const struct shim_path *path)
{
    size_t count = (size_t)path->python_count + path->waiter_count;
    struct runtime_frame *frames = NEW_ARRAY(struct runtime_frame, count + 1);

    for (size_t i = 0; i < count; i++) {
        frames[i] = shim_path_python(path)[i];
        if (!functions_has(functions, own_key(client, frames[i].key)))
            teach_code(functions, client, frames[i].key);
        frames[i].key = own_key(client, frames[i].key);
    }
    return frames;
}

static void add_taught_chains(struct functions *functions, const struct gpu_client *client,
                              const struct shim_path *path, struct stacks *stacks)
{
    struct cursor chains = gpu_path_chains(path);
    struct runtime_chain chain;

    for (const struct runtime_frame *frames; (frames = gpu_chains_next(&chains, &chain));) {
        if (!gpu_runtimes_are_shared(client) || !chain_walker_of(chain.runtime))
            continue;

        stacks_add_chain(stacks, chain, frames);
        vector_for_each(&stacks->chains.items[stacks->chains.count - 1].frames, frame) {
            if (!functions_has(functions, own_key(client, frame->key)))
                teach_function(functions, client, chain.runtime, frame->key);
            frame->key = own_key(client, frame->key);
        }
    }
}

uint64_t gpu_samples_era(const struct gpu_client *client, uint64_t time)
{
    const struct mapping_list *replaced = &client->process->space->replaced;
    size_t count = vector_partition_point(replaced, mapping, mapping->until <= time);

    while (count > 0 && !replaced->items[count - 1].file)
        count--;
    return count > 0 ? replaced->items[count - 1].until : 0;
}

/* The shim learns late that a library has been replaced, and until then may use the old rules. */
static void cut_at_stale_rules(struct stacks *stacks, uint64_t epoch)
{
    vector_for_each(&stacks->process->space->replaced, old) {
        if (!old->file || old->until <= epoch || old->until > stacks->walked_at)
            continue;

        for (size_t i = 0; i < stacks->user_frames.count; i++) {
            if (stacks->user_frames.items[i].address - old->begin < old->end - old->begin)
                stacks_truncate(stacks, i + 1, LOSS_MAPPING_CHANGED);
        }
    }
}

static bool has_python(const struct shim_path *path)
{
    return path->python_count > 0 || path->waiter_count > 0 || path->python_status;
}

static void add_chain(struct stacks *stacks, const struct runtime_frame *frames, size_t count,
                      enum runtime_status status)
{
    stacks_add_chain(stacks, (struct runtime_chain){0, (uint32_t)count, SHIM_RUNTIME, status},
                     frames);
}

static struct stacks *create_stacks(const struct gpu_client *client, uint64_t time)
{
    struct stacks *stacks =
        stacks_create_given(&client->task, SAMPLE_HAS_USER_STACK, time, client->process);

    stacks->record.source = SOURCE_GPU;
    return stacks;
}

static struct stacks *create_of_thread(const struct gpu_client *client, const struct slice *slice,
                                       uint64_t key)
{
    struct stacks *stacks = create_stacks(client, MAXIMUM(slice->begin, client->heard_at));
    const struct gpu_name *thread =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_THREAD, key);

    stacks->record.task.tid = gpu_client_tid(client, key);
    snprintf(stacks->record.task.thread, COMM_SIZE, "%s", thread ? gpu_name_text(thread) : "");
    return stacks;
}

/* The outer part of the waiter's stack in full, or NULL. `end` follows the waiter's last frame. */
static struct stacks *create_donated(const struct gpu_client *client, const struct shim_path *path,
                                     const struct stacks *launch, const struct runtime_frame *end)
{
    struct gpu_donation donation = gpu_donors_find(&client->donors, &client->dictionary, path);
    if (donation.python_count == 0)
        return NULL;

    struct stacks *stacks = create_stacks(client, launch->record.time);
    stacks->walked_at = launch->walked_at;
    vector_append(&stacks->user_frames, donation.native, donation.native_count);
    add_chain(stacks, end - donation.python_count, donation.python_count, RUNTIME_COMPLETE);
    cut_at_stale_rules(stacks, path->epoch);
    return stacks;
}

struct sample gpu_samples_create_lost(const struct source_parts *parts,
                                      const struct gpu_client *client, struct slice *slice,
                                      enum loss_reason reason)
{
    struct stacks *stacks = create_of_thread(client, slice, 0);

    stacks->loss = reason;
    return gpu_leaves_create_sample(parts->recorder, slice, stacks, NULL, 0);
}

struct sample gpu_samples_create(const struct source_parts *parts, const struct gpu_client *client,
                                 const struct gpu_amount *amount)
{
    const struct shim_path *path =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_PATH, amount->path);
    if (!path)
        return gpu_samples_create_lost(parts, client, amount->slice, LOSS_GPU_UNMATCHED);

    AUTO_FREE struct runtime_frame *frames = copy_runtime_frames(parts->functions, client, path);
    const struct runtime_frame *waiter = frames + path->python_count;
    struct stacks *stacks = create_of_thread(client, amount->slice, amount->thread);

    stacks->walked_at = amount->launched_at;
    stacks->record.status = path->status;
    vector_append(&stacks->user_frames, shim_path_native(path), path->native_count);
    if (has_python(path))
        add_chain(stacks, frames, path->python_count, path->python_status);
    add_taught_chains(parts->functions, client, path, stacks);
    cut_at_stale_rules(stacks, path->epoch);

    struct sample sample = gpu_leaves_create_sample(parts->recorder, amount->slice, stacks, waiter,
                                                    path->waiter_count);
    sample.related = create_donated(client, path, stacks, waiter + path->waiter_count);
    return sample;
}

void gpu_samples_prepare(const struct source_parts *parts, struct gpu_client *client,
                         const struct shim_path *path)
{
    struct slice *slice = slices_at(parts->slices, parts->slices->latest);
    if (!slice || path->native_count == 0 || parts->pipeline->waiting.count > PREPARING_LIMIT)
        return;

    struct stacks *stacks = create_stacks(client, clock_now());
    vector_append(&stacks->user_frames, shim_path_native(path), path->native_count);
    pipeline_submit(parts->pipeline,
                    gpu_leaves_create_sample(parts->recorder, slice, stacks, NULL, 0));
}
