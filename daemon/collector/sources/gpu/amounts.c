#include "daemon/collector/sources/gpu/amounts.h"

#include "daemon/collector/sources/gpu/samples.h"

/* Past this they are submitted without waiting for their slices to end. */
#define AMOUNT_LIMIT 16384
#define UNKNOWN_WORK "[unknown GPU work]"

static struct gpu_amount *add_to_slice(struct gpu_client *client, struct gpu_amount *key,
                                       uint64_t count, uint64_t value)
{
    size_t count_before = client->amounts.count;
    uint32_t index = table_intern(&client->amounts, key);

    key->slice->is_urgent = true;
    key->slice->pending_count += client->amounts.count - count_before;
    client->amounts.items[index].count += count;
    client->amounts.items[index].value += value;
    return &client->amounts.items[index];
}

static void add_event(const struct gpu_client *client, struct gpu_amount *amount,
                      const struct gpu_interval *interval, uint64_t begin, uint64_t end)
{
    const struct gpu_launch *launch = &interval->launch;
    struct trace_gpu_place place = {launch->time, interval->work.device, interval->work.stream};
    struct trace_event event = {
        .time = begin,
        .duration = end - begin,
        .value = end - begin,
        .link = launch->time ? launch->correlation : interval->work.correlation,
        .pid = client->task.pid,
        .tid = gpu_client_tid(client, launch->thread),
        .cpu = TRACE_NO_CPU,
        .kind = TRACE_GPU_WORK,
    };

    timeline_add_waiting(amount->slice, &amount->events, event, &place, sizeof(place));
}

void gpu_amounts_add(const struct source_parts *parts, struct gpu_client *client,
                     enum sample_source source, const struct gpu_interval *interval, uint64_t begin,
                     uint64_t end)
{
    struct slices *slices = parts->slices;
    const struct gpu_launch *launch = &interval->launch;
    struct gpu_amount key = {.path = launch->path,
                             .thread = launch->thread,
                             .era = gpu_samples_era(client, launch->time),
                             .range = launch->range,
                             .name = interval->work.name,
                             .device = interval->work.device,
                             .source = (uint16_t)source,
                             .is_shared = interval->is_shared,
                             .launched_at = launch->time};

    /* What is late for its own slice goes to the oldest that is still open. */
    begin = MAXIMUM(begin, slices->origin);
    for (uint64_t count = 1; begin < end && (key.slice = slices_at(slices, begin)); count = 0) {
        /* A timeline has each piece of work whole, in the slice where it began. */
        bool is_event = key.slice->keeps_events && source == SOURCE_GPU;
        uint64_t until = MINIMUM(end, is_event ? slices->stop_time : key.slice->end);
        struct gpu_amount *amount = add_to_slice(client, &key, count, until - begin);

        if (is_event)
            add_event(client, amount, interval, begin, until);
        begin = until;
    }

    if (client->amounts.count > AMOUNT_LIMIT)
        gpu_amounts_submit(parts, client, FOREVER);
}

void gpu_amounts_add_lost(const struct source_parts *parts, const struct gpu_client *client,
                          uint64_t count, uint64_t value)
{
    struct slice *slice = slices_at(parts->slices, parts->slices->latest);
    if (!slice)
        return;

    struct sample sample = gpu_samples_create_lost(parts, client, slice, LOSS_GPU_BUFFER_FULL);
    gpu_leaves_add(&sample, &(struct gpu_leaf){count, value, SOURCE_GPU, {GPU_DEVICE_LIMIT}}, NULL,
                   0);
    pipeline_submit(parts->pipeline, sample);
    timeline_add_lost(slice,
                      (struct trace_event){parts->slices->latest, .value = count,
                                           .pid = client->task.pid, .cpu = TRACE_NO_CPU},
                      LOSS_GPU_BUFFER_FULL);
}

static void add_leaf(const struct gpu_client *client, const struct gpu_amount *amount,
                     struct sample *sample)
{
    const char *names[GPU_RANGE_LIMIT + 1];
    const struct gpu_name *name =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_NAME, amount->name);
    struct gpu_leaf leaf = {amount->count,  amount->value,
                            amount->source, gpu_client_device(client, amount->device),
                            amount->events, amount->is_shared};
    uint32_t first = GPU_RANGE_LIMIT;

    names[first] = name && *gpu_name_text(name) ? gpu_name_text(name) : UNKNOWN_WORK;
    for (uint64_t key = amount->range; key && first > 0; key = name ? name->detail : 0) {
        name = gpu_dictionary_find(&client->dictionary, GPU_RECORD_NAME, key);
        names[--first] = name ? gpu_name_text(name) : "?";
    }
    gpu_leaves_add(sample, &leaf, &names[first], ARRAY_SIZE(names) - first);
}

/* Those that compare equal share a stack. */
static int compare_sites(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(struct gpu_amount, range));
}

static void submit_sorted(const struct source_parts *parts, const struct gpu_client *client,
                          const struct gpu_amount *amounts, size_t count)
{
    for (size_t first = 0, next = 0; first < count; first = next) {
        struct sample sample = gpu_samples_create(parts, client, &amounts[first]);

        for (; next < count && compare_sites(&amounts[first], &amounts[next]) == 0; next++)
            add_leaf(client, &amounts[next], &sample);
        sample.slice->pending_count -= next - first;
        pipeline_submit(parts->pipeline, sample);
    }
}

void gpu_amounts_submit(const struct source_parts *parts, struct gpu_client *client, uint64_t until)
{
    AUTO_VECTOR VECTOR(struct gpu_amount) due = {0};
    AUTO_VECTOR VECTOR(struct gpu_amount) kept = {0};
    bool is_any_due = false;

    for (size_t i = 1; !is_any_due && i < client->amounts.count; i++)
        is_any_due = client->amounts.items[i].slice->end <= until;
    if (!is_any_due)
        return;

    profile_for_each(&client->amounts, amount) {
        if (amount->slice->end <= until)
            vector_push(&due, *amount);
        else
            vector_push(&kept, *amount);
    }

    table_deinit(&client->amounts);
    gpu_client_init_amounts(client);
    vector_for_each(&kept, amount)
        table_intern(&client->amounts, amount);

    vector_sort(&due, compare_sites);
    submit_sorted(parts, client, due.items, due.count);
}
