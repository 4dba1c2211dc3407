#include "daemon/collector/pipeline/pipeline.h"

#include "daemon/collector/pipeline/recorder.h"
#include "lib/base/clock.h"
#include "lib/base/shares/holdings.h"
#include "lib/profile/overrun.h"

/* Short enough for a scraper that allows three seconds beyond the profile's length. */
#define SAMPLE_PATIENCE (2 * SECOND)

/* What the samples that wait may take, and with those that have just come. */
#define WAITING_SIZE_LIMIT (40U << 20)
#define ARRIVING_SIZE_LIMIT (48U << 20)
/* Every sample that waits is tried at each turn, so a small one counts as this large. */
#define SMALLEST_SIZE 2048

void pipeline_init(struct pipeline *pipeline, struct processes *processes,
                   struct finisher *finisher, struct sample_observer observer)
{
    *pipeline = (struct pipeline){processes, finisher, observer};
}

void pipeline_deinit(struct pipeline *pipeline)
{
    vector_for_each(&pipeline->waiting, sample)
        sample_deinit(sample);
    vector_deinit(&pipeline->waiting);
}

bool pipeline_has_room(const struct pipeline *pipeline)
{
    return pipeline->waiting_size < ARRIVING_SIZE_LIMIT;
}

static void measure(struct pipeline *pipeline, struct sample *sample)
{
    size_t size =
        stacks_size(sample->stacks) + stacks_size(sample->related) + sample->payload.count;

    size = MAXIMUM(size, (size_t)SMALLEST_SIZE);
    pipeline->waiting_size += size - sample->size;
    sample->size = size;
}

void pipeline_submit(struct pipeline *pipeline, struct sample sample)
{
    if (sample.slice)
        sample.slice->pending_count++;
    if (sample.stacks->origin == STACKS_FROM_BPF) {
        pipeline->sample_count++;
        pipeline->finished_in_bpf_count += !unwind_can_resume(sample.stacks->record.status);
    }

    measure(pipeline, &sample);
    pipeline->has_new = true;
    vector_push(&pipeline->waiting, sample);
}

void pipeline_submit_at(struct pipeline *pipeline, struct slices *slices, struct sample sample)
{
    sample.slice = slices_at(slices, sample.stacks->record.time);
    if (sample.slice)
        pipeline_submit(pipeline, sample);
    else
        sample_deinit(&sample);
}

/* The related stacks, if they are of a process. */
static struct stacks *related_of(const struct sample *sample)
{
    return sample->related && sample->related->record.task.pid ? sample->related : NULL;
}

static void find_process(struct pipeline *pipeline, struct stacks *stacks)
{
    if (stacks && !stacks->process)
        stacks->process = processes_find(pipeline->processes, &stacks->record);
}

static void set_lingering(struct pipeline *pipeline, struct sample *sample, bool is_lingering)
{
    size_t change = (size_t)is_lingering - sample->is_lingering;

    pipeline->lingering_count += change;
    if (sample->slice)
        sample->slice->lingering_count += change;
    sample->is_lingering = is_lingering;
}

/* Returns whether the source has done so. */
static bool complete_related(struct pipeline *pipeline, struct sample *sample, bool may_wait)
{
    if (sample->complete_related && !sample->complete_related(sample->source, sample, may_wait))
        return false;

    sample->complete_related = NULL;
    set_lingering(pipeline, sample, false);
    return true;
}

/* Returns whether the sample is ready for its source. */
static bool advance_sample(struct pipeline *pipeline, struct sample *sample)
{
    struct stacks *related = related_of(sample);

    find_process(pipeline, sample->stacks);
    find_process(pipeline, related);
    find_process(pipeline, sample->bystander);

    /* Asked for first, while the process lives, but nothing else waits for them. */
    bool is_ready = finisher_need_labels(pipeline->finisher, sample->stacks);

    if (sample->bystander)
        is_ready &= finisher_need_labels(pipeline->finisher, sample->bystander);
    is_ready &= finisher_advance(pipeline->finisher, sample->stacks);
    if (sample->complete_related) {
        set_lingering(pipeline, sample, is_ready);
        return false;
    }
    return (!related || finisher_advance(pipeline->finisher, related)) && is_ready;
}

static void give_up(struct pipeline *pipeline, struct sample *sample, enum loss_reason reason)
{
    finisher_give_up(pipeline->finisher, sample->stacks, reason);
    complete_related(pipeline, sample, false);
    if (related_of(sample))
        finisher_give_up(pipeline->finisher, sample->related, reason);
}

static void give_up_waiting(struct pipeline *pipeline, struct sample *sample)
{
    enum loss_reason reason = finisher_explain_delay(pipeline->finisher, sample->stacks);

    if (reason == LOSS_OVER_SHARE && sample->slice)
        profile_add_overrun(sample->slice->profile, recorder_service_of(sample->stacks),
                            "the time for unwinding", CUT_OUTER_FRAMES);
    give_up(pipeline, sample, reason);
}

static void note_shed_mappings(const struct sample *sample)
{
    const struct stacks *stacks = sample->stacks;

    if (sample->slice && stacks->loss == LOSS_UNKNOWN_MAPPING &&
        process_is_over_share(stacks->process, stacks->record.time))
        profile_add_overrun(sample->slice->profile, recorder_service_of(stacks),
                            "the memory for mappings", CUT_STACKS);
}

static void finish_sample(struct pipeline *pipeline, struct sample *sample)
{
    finisher_conclude(pipeline->finisher, sample->stacks);
    if (related_of(sample))
        finisher_conclude(pipeline->finisher, sample->related);

    note_shed_mappings(sample);
    sample->add(sample->source, sample);
    if (sample->slice)
        sample->slice->pending_count--;
    pipeline->observer.observe(pipeline->observer.context, sample);

    pipeline->waiting_size -= sample->size;
    sample_deinit(sample);
}

/* Each tenant keeps its oldest samples, up to an equal share. */
static void thin_out(struct pipeline *pipeline)
{
    CLEANUP(holdings_deinit) struct holdings all = {0};
    CLEANUP(holdings_deinit) struct holdings older = {0};
    size_t kept = 0;

    vector_for_each(&pipeline->waiting, sample)
        holdings_change(&all, stacks_tenant(sample->stacks), (ssize_t)sample->size);

    vector_for_each(&pipeline->waiting, sample) {
        uint64_t tenant = stacks_tenant(sample->stacks);

        holdings_change(&older, tenant, (ssize_t)sample->size);
        if (holdings_of(&older, tenant) <= WAITING_SIZE_LIMIT / all.by_holder.count) {
            pipeline->waiting.items[kept++] = *sample;
            continue;
        }

        if (sample->slice)
            profile_add_overrun(sample->slice->profile, recorder_service_of(sample->stacks),
                                "the samples that wait to be unwound", CUT_OUTER_FRAMES);
        give_up(pipeline, sample, LOSS_OVER_SHARE);
        finish_sample(pipeline, sample);
    }
    pipeline->waiting.count = kept;
}

/* Returns whether the sample has been added. */
static bool try_sample(struct pipeline *pipeline, struct sample *sample, uint64_t now)
{
    if (!advance_sample(pipeline, sample)) {
        if (now < sample->deadline || sample->is_lingering) {
            measure(pipeline, sample);
            return false;
        }
        give_up_waiting(pipeline, sample);
    }
    finish_sample(pipeline, sample);
    return true;
}

static bool may_linger(const struct sample *sample, uint64_t now)
{
    const struct slice *slice = sample->slice;

    return now < sample->deadline &&
           (!slice || now < slice->end || slice->pending_count > slice->lingering_count);
}

/* It comes after the other samples, since those may supply what these lack. */
static void try_lingering(struct pipeline *pipeline, uint64_t now)
{
    size_t kept = 0;

    vector_for_each(&pipeline->waiting, sample) {
        if (!sample->is_lingering || !complete_related(pipeline, sample, may_linger(sample, now)) ||
            !try_sample(pipeline, sample, now))
            pipeline->waiting.items[kept++] = *sample;
    }
    pipeline->waiting.count = kept;
}

void pipeline_advance(struct pipeline *pipeline, uint64_t now)
{
    size_t kept = 0;

    pipeline->has_new = false;
    vector_for_each(&pipeline->waiting, sample)
        finisher_hurry_names(pipeline->finisher, sample->stacks);

    vector_for_each(&pipeline->waiting, sample) {
        if (!sample->deadline)
            sample->deadline = now + SAMPLE_PATIENCE;

        if (sample->is_lingering || !try_sample(pipeline, sample, now))
            pipeline->waiting.items[kept++] = *sample;
    }
    pipeline->waiting.count = kept;

    if (pipeline->lingering_count > 0)
        try_lingering(pipeline, now);
    if (pipeline->waiting_size > WAITING_SIZE_LIMIT)
        thin_out(pipeline);
}
