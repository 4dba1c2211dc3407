#include "daemon/collector/sources/gpu/runtimes.h"

#include "lib/base/log.h"
#include "lib/runtime/chain/walkers.h"

/* For a process that keeps mapping files. */
#define SEARCH_INTERVAL (200 * MILLISECOND)

void gpu_runtimes_seek(const struct source_parts *parts, struct gpu_client *client)
{
    size_t mapping_count = client->process->space->current.count;
    uint64_t now = clock_now();

    if (client->ended_at || !client->heard_at || now < client->next_runtime_search ||
        (client->next_runtime_search && client->searched_mapping_count == mapping_count))
        return;

    struct slice *slice = slices_at(parts->slices, parts->slices->latest);
    if (!slice)
        return;

    struct stacks *stacks =
        stacks_create_given(&client->task, SAMPLE_HAS_USER_STACK, now, client->process);
    stacks->record.source = SOURCE_GPU;
    stacks->seeks_runtimes = true;
    client->searched_mapping_count = mapping_count;
    client->next_runtime_search = now + SEARCH_INTERVAL;
    pipeline_submit(parts->pipeline,
                    gpu_leaves_create_sample(parts->recorder, slice, stacks, NULL, 0));
}

void gpu_runtimes_end_search(struct gpu_client *client, const struct sample *sample, uint64_t now)
{
    /* The pipeline may have given up on it. */
    if (now >= sample->deadline)
        client->searched_mapping_count = 0;
    if (gpu_client_is_attached(client))
        gpu_runtimes_teach(client, now);
}

bool gpu_runtimes_are_shared(const struct gpu_client *client)
{
    return client->reader.header->walkers_checksum == chain_walkers_checksum;
}

static struct gpu_runtime describe(const struct process_runtime *own)
{
    const struct runtime_attachment *attachment = &own->attachment;
    struct gpu_runtime runtime = {
        .process = {attachment->facts.runtime, own->mark},
        .hints = loop_hints_moved(&attachment->facts.hints, attachment->bias),
    };

    runtimes[runtime.process.runtime]->attach(attachment, &runtime.process);
    runtime.checksum = gpu_runtime_checksum(&runtime);
    return runtime;
}

/* Another collector may have filled some already, and would have chosen the same. */
static struct gpu_runtime *find_place(struct gpu_header *header, uint64_t runtime)
{
    struct gpu_runtime *place = header->runtimes;

    while (place < &header->runtimes[RUNTIME_ATTACHMENT_LIMIT - 1] && place->process.runtime &&
           place->process.runtime != runtime)
        place++;
    return place;
}

static void teach(struct gpu_client *client, const struct process_runtime *own, uint64_t now)
{
    struct gpu_runtime runtime = describe(own);
    struct gpu_runtime *place = find_place(client->reader.header, runtime.process.runtime);

    if (!gpu_runtimes_are_shared(client)) {
        log_message(
            "the GPU shim in process %u is from another version of smolder, so its launches "
            "have no %s frames; give it this version's libsmolder-gpu.so",
            client->task.pid, runtime_words[runtime.process.runtime].language);
    } else if (place->process.mark != own->mark || place->checksum != gpu_runtime_checksum(place)) {
        *place = runtime;
        gpu_reader_begin_epoch(&client->reader, client->epoch = now);
    }
}

/* Of several copies of one runtime, the one that a stack was last seen in. */
static const struct process_runtime *choose(const struct process *process, enum runtime_id id)
{
    const struct process_runtime *chosen = NULL;

    vector_for_each(&process->runtimes, own) {
        if (own->attachment.facts.runtime == id && own->attachment.facts.is_walkable &&
            (!chosen || own->entered_at > chosen->entered_at))
            chosen = own;
    }
    return chosen;
}

void gpu_runtimes_teach(struct gpu_client *client, uint64_t now)
{
    for (enum runtime_id id = 0; id < RUNTIME_COUNT; id++) {
        const struct process_runtime *own =
            chain_walker_of(id) ? choose(client->process, id) : NULL;

        if (own && own->mark != client->taught_marks[id]) {
            client->taught_marks[id] = own->mark;
            teach(client, own, now);
        }
    }
}
