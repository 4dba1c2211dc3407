#include "daemon/collector/sources/gpu/samples.h"

#include "lib/base/hash_mix.h"

/* Short of the patience that other samples have, since these begin late. */
#define SAMPLE_PATIENCE SECOND
#define PROBE_INTERVAL (5 * SECOND)
#define PREPARING_LIMIT 4096

/* Keys are a process's own choice, and must never stand for another's code. */
static uint64_t own_key(const struct gpu_client *client, uint64_t key)
{
    return (key ^ client->id) * HASH_MULTIPLIER + client->attached_at;
}

static void copy_string(struct python_string *string, struct cursor *parts,
                        const struct gpu_code *code, size_t part)
{
    string->size = MINIMUM(code->sizes[part], (uint32_t)sizeof(string->characters));
    string->width = code->widths[part];
    cursor_read(parts, string->characters, string->size);
}

static void teach_code(struct python_codes *codes, const struct gpu_client *client, uint64_t key)
{
    const struct gpu_code *code = gpu_dictionary_find(&client->dictionary, GPU_RECORD_CODE, key);
    if (!code)
        return;

    struct cursor parts = cursor_over(code + 1, GPU_RECORD_LIMIT);
    struct code_record record = {
        .key = own_key(client, key),
        .first_line = code->first_line,
        .minor_version = (uint16_t)code->minor_version,
        .has_line_table = code->widths[GPU_CODE_LINE_TABLE] != 0,
        .line_table_size = code->sizes[GPU_CODE_LINE_TABLE],
    };
    copy_string(&record.name, &parts, code, GPU_CODE_NAME);
    copy_string(&record.file, &parts, code, GPU_CODE_FILE);

    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append_value(&bytes, record);
    buffer_append(&bytes, parts.next, record.line_table_size);
    python_codes_add(codes, cursor_over(bytes.items, bytes.count), clock_now());
}

static void add_python_frames(struct python_codes *codes, const struct gpu_client *client,
                              const struct gpu_path *path, struct sample *sample)
{
    for (size_t i = 0; i < (size_t)path->python_count + path->waiter_count; i++) {
        struct python_frame frame = gpu_path_python(path)[i];

        if (!map_get(&codes->by_key, own_key(client, frame.code)))
            teach_code(codes, client, frame.code);

        frame.code = own_key(client, frame.code);
        if (i < path->python_count)
            vector_push(&sample->python_frames, frame);
        else
            vector_push(&sample->waiter_frames, frame);
    }
    sample->record.python_status = path->python_status;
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
static void cut_at_stale_rules(struct sample *sample, uint64_t epoch)
{
    vector_for_each(&sample->process->space->replaced, old) {
        if (!old->file || old->until <= epoch || old->until > sample->walked_at)
            continue;

        for (size_t i = 0; i < sample->user_frames.count; i++) {
            if (sample->user_frames.items[i].address - old->begin < old->end - old->begin)
                sample_truncate(sample, i + 1, LOSS_MAPPING_CHANGED);
        }
    }
}

static struct sample *create_sample(const struct gpu_client *client, struct slice *slice)
{
    struct sample *sample = NEW(struct sample);

    /* With a generation, the pipeline does not look through all of the process's mappings. */
    sample->record = (struct sample_record){.time = MAXIMUM(slice->begin, client->heard_at),
                                            .source = SOURCE_GPU,
                                            .task = client->task,
                                            .flags = SAMPLE_HAS_USER_STACK,
                                            .status = UNWIND_WHOLE,
                                            .generation = 1};
    sample->process = process_retain(client->process);
    sample->slice = slice;
    sample->deadline = clock_now() + SAMPLE_PATIENCE;
    sample->has_taught_python = true;
    return sample;
}

static void set_thread(struct sample *sample, const struct gpu_client *client, uint64_t key)
{
    const struct gpu_name *thread =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_THREAD, key);

    sample->record.task.tid = gpu_client_tid(client, key);
    snprintf(sample->record.task.thread, COMM_SIZE, "%s", thread ? gpu_name_text(thread) : "");
}

static void add_waiter(struct sample *sample, const struct gpu_client *client,
                       const struct gpu_path *path)
{
    struct gpu_donation donation = gpu_donors_find(&client->donors, &client->dictionary, path);
    if (donation.python_count == 0)
        return;

    struct sample *waiter = sample->waker = create_sample(client, sample->slice);
    waiter->walked_at = sample->walked_at;
    vector_append(&waiter->user_frames, donation.native, donation.native_count);
    vector_append(&waiter->python_frames,
                  sample->waiter_frames.items + sample->waiter_frames.count - donation.python_count,
                  donation.python_count);
    cut_at_stale_rules(waiter, path->epoch);
}

struct sample *gpu_samples_create_lost(const struct gpu_client *client, struct slice *slice,
                                       enum loss_reason reason)
{
    struct sample *sample = create_sample(client, slice);

    set_thread(sample, client, 0);
    sample->loss = reason;
    return sample;
}

struct sample *gpu_samples_create(struct pipeline *pipeline, const struct gpu_client *client,
                                  const struct gpu_amount *amount)
{
    const struct gpu_path *path =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_PATH, amount->path);
    if (!path)
        return gpu_samples_create_lost(client, amount->slice, LOSS_GPU_UNMATCHED);

    struct sample *sample = create_sample(client, amount->slice);
    sample->walked_at = amount->launched_at;
    sample->record.status = path->status;
    set_thread(sample, client, amount->thread);
    vector_append(&sample->user_frames, gpu_path_native(path), path->native_count);
    add_python_frames(pipeline->recorder.python_codes, client, path, sample);
    cut_at_stale_rules(sample, path->epoch);
    add_waiter(sample, client, path);
    return sample;
}

/* Files are probed only in the course of a walk, so this asks for one that has nothing to read. */
static void probe(struct pipeline *pipeline, struct gpu_client *client, struct slice *slice,
                  uint64_t address)
{
    struct sample *sample = create_sample(client, slice);

    sample->record.generation = 0;
    sample->record.time = clock_now();
    sample->record.status = UNWIND_NEED_RULE;
    unwind_state_start(&sample->record.state, address);
    vector_push(&sample->stack, 0);
    pipeline_submit(pipeline, sample);
    client->probed_at = clock_now();
    client->is_probing = true;
}

void gpu_samples_prepare(struct pipeline *pipeline, struct gpu_client *client,
                         const struct gpu_path *path)
{
    struct slice *slice = slices_at(pipeline->slices, pipeline->slices->latest);
    if (!slice || path->native_count == 0 || pipeline->waiting.count > PREPARING_LIMIT)
        return;

    struct sample *sample = create_sample(client, slice);
    sample->walked_at = clock_now();
    sample->record.time = sample->walked_at;
    vector_append(&sample->user_frames, gpu_path_native(path), path->native_count);
    pipeline_submit(pipeline, sample);

    if (path->python_count > 0 && !client->process->python.file &&
        clock_now() > client->probed_at + PROBE_INTERVAL)
        probe(pipeline, client, slice, gpu_path_native(path)->address);
}
