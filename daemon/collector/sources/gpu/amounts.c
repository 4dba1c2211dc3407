#include "daemon/collector/sources/gpu/amounts.h"

#include "daemon/collector/sources/gpu/samples.h"

/* Past this they are submitted without waiting for their slices to end. */
#define AMOUNT_LIMIT 16384
#define UNKNOWN_WORK "[unknown GPU work]"

/* With its place in the index, and room for both to grow. */
#define AMOUNT_BYTES (2 * sizeof(struct gpu_amount) + 32)

/* A site with more leaves than fit in this takes several samples. */
#define PAYLOAD_LIMIT (64U << 10)

/* A backlog loses its stacks once it has had this many turns, and its slice has waited this long.
 */
#define BACKLOG_TURN_LIMIT 32
#define BACKLOG_PATIENCE (2 * SECOND)

/* No definition has it. It stands for the path of an amount that there was no room for. */
#define CUT_PATH UINT64_MAX

#define RESOURCE "GPU launch sites"

size_t gpu_amounts_bytes(const struct gpu_client *client)
{
    return (client->amounts.count > 1 ? client->amounts.count - 1 : 0) * AMOUNT_BYTES +
           client->due.capacity * sizeof(struct gpu_amount);
}

bool gpu_amounts_are_backed_up(const struct gpu_client *client)
{
    return client->due.count > AMOUNT_LIMIT;
}

static struct gpu_amount *find_amount(struct gpu_client *client, const struct gpu_amount *key)
{
    size_t count_before = client->amounts.count;

    if (client->last_amount < count_before &&
        memcmp(&client->amounts.items[client->last_amount], key, GPU_AMOUNT_KEY_SIZE) == 0)
        return &client->amounts.items[client->last_amount];

    uint32_t index = table_find(&client->amounts, key);
    if (!index && gpu_account_draw(&client->account, AMOUNT_BYTES))
        index = table_intern(&client->amounts, key);
    if (!index) {
        struct gpu_amount cut = {key->slice, CUT_PATH, .device = key->device,
                                 .source = key->source};

        index = table_intern(&client->amounts, &cut);
    }

    client->last_amount = index;
    key->slice->is_urgent = true;
    key->slice->pending_count += client->amounts.count - count_before;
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

    /* What is late goes to the oldest slice that takes more, so that none is held open for ever. */
    uint64_t earliest = MINIMUM(client->late_until, slices->stop_time - 1);
    begin = MAXIMUM(begin, slices->origin);
    for (uint64_t count = 1;
         begin < end && (key.slice = slices_at(slices, MAXIMUM(begin, earliest))); count = 0) {
        /* A timeline has each piece of work whole, in the slice where it began. */
        bool is_event = key.slice->keeps_events && source == SOURCE_GPU;
        uint64_t until = MINIMUM(end, is_event ? slices->stop_time : key.slice->end);
        struct gpu_amount *amount = find_amount(client, &key);

        amount->count += count;
        amount->value += until - begin;
        if (is_event)
            add_event(client, amount, interval, begin, until);
        begin = until;
    }
}

void gpu_amounts_add_lost(const struct source_parts *parts, const struct gpu_client *client,
                          uint64_t count, uint64_t value)
{
    struct slice *slice = slices_at(parts->slices, parts->slices->latest);
    if (!slice)
        return;

    struct sample sample = gpu_samples_create_lost(parts, client, slice, LOSS_GPU_BUFFER_FULL);
    gpu_leaves_add(&sample, &(struct gpu_leaf){count, value, SOURCE_GPU, {GPU_DEVICE_LIMIT}}, NULL,
                   NULL);
    pipeline_submit(parts->pipeline, sample);
    timeline_add_lost(slice,
                      (struct trace_event){parts->slices->latest, .value = count,
                                           .pid = client->task.pid, .cpu = TRACE_NO_CPU},
                      LOSS_GPU_BUFFER_FULL);
}

static struct gpu_leaf leaf_of(const struct gpu_client *client, const struct gpu_amount *amount)
{
    return (struct gpu_leaf){amount->count,  amount->value,
                             amount->source, gpu_client_device(client, amount->device),
                             amount->events, amount->is_shared};
}

/* Those that compare equal share a stack. Older slices come first. */
static int compare_sites(const void *left, const void *right)
{
    return COMPARE(((const struct gpu_amount *)left)->slice->end,
                   ((const struct gpu_amount *)right)->slice->end)
               ?: memcmp(left, right, offsetof(struct gpu_amount, range));
}

/* Submits the first, and those after it that fit the same sample. Returns how many that is. */
static size_t submit_site(const struct source_parts *parts, struct gpu_client *client,
                          const struct gpu_amount *amounts, size_t count)
{
    struct sample sample = gpu_samples_create(parts, client, amounts);
    struct gpu_range_names ranges;
    size_t done = 0;

    ranges.count = 0;
    do {
        struct gpu_leaf leaf = leaf_of(client, &amounts[done]);
        const struct gpu_name *name =
            gpu_dictionary_find(&client->dictionary, GPU_RECORD_NAME, amounts[done].name);

        gpu_ranges_describe(&client->ranges, &client->dictionary, amounts[done].range, &ranges);
        gpu_leaves_add(&sample, &leaf, &ranges,
                       name && *gpu_name_text(name) ? gpu_name_text(name) : UNKNOWN_WORK);
    } while (++done < count && sample.payload.count < PAYLOAD_LIMIT &&
             compare_sites(amounts, &amounts[done]) == 0);

    sample.slice->pending_count -= done;
    pipeline_submit(parts->pipeline, sample);
    return done;
}

/* Whether one leaf can stand for both, once they have no stacks. A chain of events needs its own.
 */
static bool can_merge(const struct gpu_amount *first, const struct gpu_amount *second)
{
    return first->slice == second->slice && first->device == second->device &&
           first->source == second->source && first->is_shared == second->is_shared &&
           !second->events;
}

/* The same, with no stack, for all that have the first one's slice. */
static size_t submit_bare(const struct source_parts *parts, const struct gpu_client *client,
                          const struct gpu_amount *amounts, size_t count)
{
    struct sample sample =
        gpu_samples_create_lost(parts, client, amounts->slice, LOSS_PROFILE_FULL);
    size_t done = 0;

    while (done < count && amounts[done].slice == sample.slice) {
        const struct gpu_amount *first = &amounts[done];
        struct gpu_leaf leaf = leaf_of(client, first);

        for (done++; done < count && can_merge(first, &amounts[done]); done++) {
            leaf.count += amounts[done].count;
            leaf.value += amounts[done].value;
        }
        gpu_leaves_add(&sample, &leaf, NULL, NULL);
    }

    sample.slice->pending_count -= done;
    pipeline_submit(parts->pipeline, sample);
    return done;
}

bool gpu_amounts_make_due(struct gpu_client *client, uint64_t until)
{
    AUTO_VECTOR VECTOR(struct gpu_amount) kept = {0};
    bool is_any_due = false;

    if (client->amounts.count > AMOUNT_LIMIT)
        until = FOREVER;
    for (size_t i = 1; !is_any_due && i < client->amounts.count; i++)
        is_any_due = client->amounts.items[i].slice->end <= until;
    if (!is_any_due)
        return client->due.count > 0;

    profile_for_each(&client->amounts, amount) {
        if (amount->slice->end <= until)
            vector_push(&client->due, *amount);
        else
            vector_push(&kept, *amount);
    }

    table_deinit(&client->amounts);
    gpu_client_init_amounts(client);
    vector_for_each(&kept, amount)
        table_intern(&client->amounts, amount);
    vector_sort(&client->due, compare_sites);
    return true;
}

static void remove_due(struct gpu_client *client, size_t count)
{
    if (count < client->due.count)
        vector_remove(&client->due, 0, count);
    else
        vector_deinit(&client->due);
}

void gpu_amounts_submit_bare(const struct source_parts *parts, struct gpu_client *client,
                             uint64_t until)
{
    size_t done = 0;

    gpu_amounts_make_due(client, until);
    while (done < client->due.count && client->due.items[done].slice->end <= until)
        done += submit_bare(parts, client, &client->due.items[done], client->due.count - done);
    remove_due(client, done);
}

void gpu_amounts_submit(const struct source_parts *parts, struct gpu_client *client,
                        size_t size_limit)
{
    size_t done = 0;

    while (done < client->due.count && parts->pipeline->waiting_size < size_limit) {
        const struct gpu_amount *first = &client->due.items[done];

        if (first->path == CUT_PATH) {
            gpu_client_note_overrun(client, parts->slices, RESOURCE, CUT_STACKS);
            done += submit_bare(parts, client, first, 1);
        } else {
            done += submit_site(parts, client, first, client->due.count - done);
        }
    }
    remove_due(client, done);

    uint64_t overdue = clock_now() - BACKLOG_PATIENCE;
    client->backlog_turns = client->due.count > 0 ? client->backlog_turns + 1 : 0;
    if (client->backlog_turns > BACKLOG_TURN_LIMIT && client->due.items->slice->end <= overdue) {
        gpu_client_note_overrun(client, parts->slices, RESOURCE, CUT_STACKS);
        gpu_amounts_submit_bare(parts, client, overdue);
        client->ranges.keeps_numbers = false;
    }
}
