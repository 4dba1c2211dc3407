#include "daemon/collector/sources/sources.h"

#include "daemon/collector/pipeline/slice_events.h"
#include "daemon/collector/pipeline/totals.h"
#include "daemon/collector/sources/events/counts.h"
#include "daemon/collector/sources/events/events.h"
#include "daemon/collector/sources/probes/probes.h"
#include "daemon/collector/sources/timeline.h"

#define DECLARATION(ID, type, unit, name, ...) extern const struct source name;
#define ENTRY(ID, type, unit, name, ...) , &(name)

STREAMS(DECLARATION)

/* A source is listed once for each of its streams. Those named here fill none of STREAMS. */
static const struct source *const all_sources[] = {
    &events_source,
    &counts_source STREAMS(ENTRY),
    &probes_source,
    &timeline_source,
};

/* Those that have a function. */
#define sources_for_each(sources, function, one) \
    vector_for_each(sources, one) \
        if ((one)->source->function)

static bool is_listed_before(size_t index)
{
    size_t first = 0;

    while (all_sources[first] != all_sources[index])
        first++;
    return first < index;
}

int sources_configure(struct sources *sources, const struct source_parts *parts)
{
    sources->parts = parts;
    for (size_t i = 0; i < ARRAY_SIZE(all_sources); i++) {
        if (is_listed_before(i))
            continue;

        struct running_source one = {all_sources[i], memory_zeroed(1, all_sources[i]->state_size)};
        int result = one.source->configure(one.state, parts);

        if (result)
            vector_push(sources, one);
        else
            free(one.state);
        if (result < 0)
            return result;
    }
    return 0;
}

int sources_attach(struct sources *sources)
{
    int error = 0;

    sources_for_each(sources, attach, one)
        error = error ?: one->source->attach(one->state);
    return error;
}

static int open_cpu(void *context, const struct cpu *cpu)
{
    int error = 0;

    sources_for_each((struct sources *)context, open_cpu, one)
        error = error ?: one->source->open_cpu(one->state, cpu);
    return error;
}

static void close_cpu(void *context, const struct cpu *cpu)
{
    sources_for_each((struct sources *)context, close_cpu, one)
        one->source->close_cpu(one->state, cpu);
}

struct cpu_observer sources_cpu_observer(struct sources *sources)
{
    return (struct cpu_observer){open_cpu, close_cpu, sources};
}

static void observe(void *context, struct sample *sample)
{
    sources_for_each((struct sources *)context, observe, one) {
        if (sample->stacks)
            one->source->observe(one->state, sample);
    }
}

struct sample_observer sources_sample_observer(struct sources *sources)
{
    return (struct sample_observer){observe, sources};
}

void sources_set_period(struct sources *sources, uint64_t period)
{
    sources_for_each(sources, set_period, one)
        one->source->set_period(one->state, period);
}

void sources_start(struct sources *sources)
{
    sources_for_each(sources, start, one)
        one->source->start(one->state);
}

static void add_plain_sample(void *context, struct sample *sample)
{
    const struct source_parts *parts = context;
    const struct sample_record *record = &sample->stacks->record;
    struct profile_total total = totals_describe(parts->recorder, sample->stacks, sample->slice);

    timeline_add_total(sample->slice, total, timeline_event_of(record, TRACE_SAMPLE), NULL, 0);
}

static void accept_sample(struct sources *sources, struct cursor bytes)
{
    const struct source_parts *parts = sources->parts;
    struct cursor payload;
    struct stacks *stacks = stacks_create(bytes, pipeline_has_room(parts->pipeline), &payload);

    vector_for_each(sources, one) {
        const struct source *source = one->source;
        if (!stacks ||
            stacks->record.source - source->first_sample_source >= source->sample_source_count)
            continue;

        if (source->accept_sample)
            source->accept_sample(one->state, TAKE(stacks), payload);
        else
            pipeline_submit_at(
                parts->pipeline, parts->slices,
                (struct sample){TAKE(stacks), .add = add_plain_sample, .source = (void *)parts});
    }
    stacks_destroy(stacks);
}

void sources_accept(struct sources *sources, enum record_type type, struct cursor *bytes)
{
    if (type == RECORD_SAMPLE) {
        accept_sample(sources, *bytes);
        return;
    }

    vector_for_each(sources, one) {
        if (one->source->record_types >> type & 1) {
            one->source->accept_record(one->state, type, bytes);
            return;
        }
    }
}

void sources_take(struct sources *sources, const struct turn *turn)
{
    sources_for_each(sources, take, one)
        one->source->take(one->state, turn);
}

void sources_advance(struct sources *sources, const struct turn *turn)
{
    sources_for_each(sources, advance, one)
        one->source->advance(one->state, turn);
}

uint64_t sources_settle(struct sources *sources, const struct turn *turn)
{
    uint64_t until = FOREVER;

    sources_for_each(sources, settle, one)
        until = MINIMUM(until, one->source->settle(one->state, turn));
    return until;
}

uint64_t sources_deadline(const struct sources *sources)
{
    uint64_t deadline = FOREVER;

    sources_for_each(sources, deadline, one)
        deadline = MINIMUM(deadline, one->source->deadline(one->state));
    return deadline;
}

struct inspector_client *sources_client(const struct sources *sources)
{
    sources_for_each(sources, client, one)
        return one->source->client(one->state);
    return NULL;
}

void sources_describe(const struct sources *sources, struct collector_status *status)
{
    sources_for_each(sources, describe, one)
        one->source->describe(one->state, status);
}

void sources_conclude(struct sources *sources)
{
    sources_for_each(sources, conclude, one)
        one->source->conclude(one->state);
}

void sources_stop(struct sources *sources)
{
    vector_for_each(sources, one) {
        if (one->source->stop)
            one->source->stop(one->state);
        free(one->state);
    }
    vector_deinit(sources);
}
