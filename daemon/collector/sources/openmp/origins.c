#include "daemon/collector/sources/openmp/origins.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/pipeline/slice_events.h"

/* What the leaders' pages may take in the pipeline, and how much of that may wait there. */
#define COPY_SIZE_LIMIT (16U << 20)
#define LINGERING_SIZE_LIMIT (4U << 20)

/* An origin is sent within the interrupt that took its worker's sample. */
#define PAIRING_TIME (2 * MILLISECOND)

void origins_init(struct origins *origins, const struct source_parts *parts)
{
    *origins = (struct origins){
        .parts = parts,
        .teams = {kernel_map_of(parts->bpf->maps.openmp_processes),
                  kernel_map_of(parts->bpf->maps.openmp_leaders),
                  &parts->bpf->bss->openmp_process_count},
    };
}

void origins_deinit(struct origins *origins)
{
    vector_for_each(&origins->unpaired, stacks)
        stacks_destroy(*stacks);
    vector_deinit(&origins->unpaired);
    holdings_deinit(&origins->copies);
    teams_deinit(&origins->teams);
}

static size_t index_of(const struct stacks *stacks, const struct unwind_frame *frame)
{
    return (size_t)(frame - stacks->user_frames.items);
}

/* Cuts an origin down to the frames that began the region. Returns false if it cannot be used. */
static bool adopt_origin(struct origins *origins, struct team_process *process,
                         struct stacks *origin, const struct unwind_frame *outlined)
{
    if (stacks_loss(origin))
        return false;
    if (origin->record.flags & SAMPLE_LISTED_PAGES)
        return true;

    struct region_frames region = {regions_find(&process->code, origin).entry, outlined};
    if (!region.entry)
        return false;

    teams_learn(&origins->teams, process, origin, region);
    return regions_drop_inner_frames(origin, index_of(origin, region.entry));
}

static struct profile_total describe(struct origins *origins, struct sample *sample)
{
    const struct recorder *recorder = origins->parts->recorder;
    struct team_process *process = teams_meet(&origins->teams, sample->stacks);
    struct region_frames region = {0};

    if (process)
        region = regions_find(&process->code, sample->stacks);
    if (region.entry)
        teams_learn(&origins->teams, process, sample->stacks, region);
    if (region.entry || !region.outlined || !sample->related ||
        !adopt_origin(origins, process, sample->related, region.outlined))
        return recorder_describe(recorder, sample->stacks, sample->slice);

    /* The frames that started the worker give way to the origin's. */
    struct stacks work = *sample->stacks;
    work.user_frames.count = index_of(&work, region.outlined) + 1;
    return recorder_describe_under(recorder, (const struct stacks *[]){sample->related, NULL},
                                   &work, sample->slice);
}

static void add_sample(void *context, struct sample *sample)
{
    struct origins *origins = context;
    const struct sample_record *record = &sample->stacks->record;
    struct profile_total total = describe(origins, sample);

    total.stream = sample->slice->streams[SOURCE_CPU];
    total.value = record->value;
    total.count = record->flags & SAMPLE_MADE_UP
                      ? MAXIMUM(total.value / origins->parts->slices->period, 1UL)
                      : 1;
    timeline_add_total(sample->slice, total, timeline_event_of(record, TRACE_SAMPLE), NULL, 0);
}

/* Returns false if it is no longer known which pages an origin's copy has. */
static bool find_pages(const struct team_process *process, const struct sample_record *record,
                       struct listed_pages *pages)
{
    const struct leader *leader = map_get(&process->leaders, record->task.tid);

    if (record->stack_top_address) {
        *pages = leader ? leader->pages : (struct listed_pages){0};
        return leader && pages->version == record->stack_top_address;
    }

    pages->count = LISTED_PAGE_LIMIT;
    for (size_t i = 0; i < pages->count; i++)
        pages->addresses[i] = record->stack_address + i * ARCH_PAGE_SIZE;
    return true;
}

static bool search_pages(const struct team_process *process, const struct sample *sample,
                         const struct unwind_frame *outlined, struct found_frames *frames)
{
    const struct sample_record *record = &sample->related->record;
    struct listed_pages listed;
    if (!find_pages(process, record, &listed))
        return false;

    struct stack_pages pages = {
        .addresses = listed.addresses,
        .bytes = sample->payload.items,
        .count = MINIMUM(sample->payload.count / ARCH_PAGE_SIZE, listed.count),
        .readable = record->readable_pages,
        .space = sample->stacks->process->space,
        .code = &process->code,
        .time = record->time,
    };
    return stack_search(
        &process->graph, &pages,
        (struct region_clues){outlined->address, record->region_argument, record->region_function},
        frames);
}

/* Returns false to wait for the leader's next samples, which may settle what is still in doubt. */
static bool seek_frames(const struct origins *origins, struct sample *sample, bool may_wait)
{
    struct stacks *origin = sample->related;
    const struct team_process *process = teams_find(&origins->teams, &origin->record.task);
    const struct unwind_frame *outlined =
        process ? regions_find(&process->code, sample->stacks).outlined : NULL;
    if (!outlined)
        return true;

    /* The origin has used no walk table, so its generation is free to be the graph's. */
    if (may_wait && origin->record.generation == call_graph_size(&process->graph))
        return false;
    origin->record.generation = call_graph_size(&process->graph);

    AUTO_VECTOR struct found_frames frames = {0};
    if (!search_pages(process, sample, outlined, &frames))
        return !may_wait;

    stacks_add_frames(origin, cursor_over(frames.items, frames.count * sizeof(*frames.items)),
                      (struct cursor){0});
    return true;
}

static bool complete_origin(void *context, struct sample *sample, bool may_wait)
{
    struct origins *origins = context;
    struct stacks *origin = sample->related;
    uint64_t tenant = task_tenant(&origin->record.task);

    may_wait &= !holdings_is_over_share(&origins->copies, tenant, LINGERING_SIZE_LIMIT);
    if (!seek_frames(origins, sample, may_wait))
        return false;

    holdings_change(&origins->copies, tenant, -(ssize_t)sample->payload.count);
    vector_deinit(&sample->payload);
    origin->origin = STACKS_GIVEN;
    if (origin->user_frames.count == 0 || !regions_drop_inner_frames(origin, 0))
        stacks_destroy(TAKE(sample->related));
    return true;
}

/* Takes both. The origin may be NULL. */
static void submit(struct origins *origins, struct stacks *stacks, struct stacks *origin)
{
    const struct source_parts *parts = origins->parts;
    struct sample sample = {stacks, origin, .add = add_sample, .source = origins};

    sample.slice = slices_at(parts->slices, stacks->record.time);
    if (!sample.slice) {
        sample_deinit(&sample);
        return;
    }

    if (origin && (origin->record.flags & SAMPLE_LISTED_PAGES)) {
        uint64_t tenant = task_tenant(&origin->record.task);

        if (holdings_may_add(&origins->copies, tenant, COPY_SIZE_LIMIT)) {
            sample.payload = origin->work.copy;
            sample.complete_related = complete_origin;
            origin->work.copy = (struct buffer){0};
            holdings_change(&origins->copies, tenant, (ssize_t)sample.payload.count);
        } else {
            stacks_destroy(TAKE(sample.related));
        }
    }
    pipeline_submit(parts->pipeline, sample);
}

void origins_accept(struct origins *origins, struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;
    struct stacks *worker =
        record->cpu < origins->unpaired.count ? TAKE(origins->unpaired.items[record->cpu]) : NULL;
    bool is_origin = record->flags & SAMPLE_ORIGIN;

    if (!is_origin)
        teams_meet_early(&origins->teams, origins->parts->processes, stacks);
    if (worker && is_origin && worker->record.time == record->time) {
        submit(origins, worker, stacks);
        return;
    }

    if (worker)
        submit(origins, worker, NULL);
    if (is_origin) {
        stacks_destroy(stacks);
    } else if ((record->flags & SAMPLE_HAS_ORIGIN) && record->cpu < CPU_LIMIT) {
        while (origins->unpaired.count <= record->cpu)
            vector_push(&origins->unpaired, NULL);
        origins->unpaired.items[record->cpu] = stacks;
    } else {
        submit(origins, stacks, NULL);
    }
}

void origins_take(struct origins *origins, const struct turn *turn)
{
    vector_for_each(&origins->unpaired, worker) {
        if (*worker && (*worker)->record.time + PAIRING_TIME <= turn->drained_until)
            submit(origins, TAKE(*worker), NULL);
    }
    if (turn->is_housekeeping)
        teams_sweep(&origins->teams, origins->parts->processes, turn->now);
}
