#include "daemon/collector/sources/probes/probes.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/sizes.h"
#include "daemon/collector/pipeline/totals.h"
#include "daemon/collector/sources/probes/forecast.h"
#include "daemon/collector/sources/probes/hits.h"
#include "lib/base/log.h"
#include "lib/profile/derived/types.h"

/* Our program, and the trampoline that called it. */
#define OWN_BPF_FRAMES 2

struct probe_source {
    const struct source_parts *parts;
    struct probes probes;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct probe_source *source = state;
    const struct probe_list *list = &parts->request->probes;

    source->parts = parts;
    int error = probes_prepare(&source->probes, parts->request);
    if (error)
        return error;

    if ((error = probe_programs_choose(&source->probes.programs, parts->bpf)))
        return log_error(error, "cannot attach a probe to the BPF program that it traces: %s",
                         strerror(-error));

    for (size_t i = 0; i < list->count; i++) {
        parts->bpf->rodata->settings.ring_size = sizes_of_host()->event_ring;
        if (*list->items[i].type)
            parts->streams[SOURCE_FIRST_PROBE + i] =
                (struct slice_stream){list->items[i].type, probe_definition_unit(&list->items[i])};
    }
    return list->count > 0;
}

static int attach(void *state)
{
    struct probe_source *source = state;
    const struct source_parts *parts = source->parts;
    int targets_map = bpf_map__fd(parts->bpf->maps.targets);

    if (source->probes.programs.takes_stacks) {
        probe_programs_list_traced(&source->probes.programs, &parts->stepper_loader->traced);
        stepper_loader_preload(
            parts->stepper_loader,
            probe_forecast_steppers(parts->request, parts->inspectors, targets_map));
    }

    parts->controls->first_generation_until = clock_now();
    int error = probes_attach(&source->probes, parts->inspectors, targets_map);
    if (!error && probes_take_kernel_stacks(&source->probes))
        landmarks_load(parts->landmarks);
    return error;
}

static void accept_record(void *state, enum record_type type, struct cursor *bytes)
{
    struct probe_source *source = state;

    if (type == RECORD_SECOND_GENERATION)
        probe_links_widen(&source->probes.links);
    else
        probe_hits_accept(&source->probes, source->parts->slices, *bytes);
}

static void trim_bpf(struct stacks *stacks)
{
    vector_remove(&stacks->kernel_frames, 0,
                  MINIMUM(stacks->kernel_frames.count, (size_t)OWN_BPF_FRAMES));

    /* The kernel follows BPF by frame pointers, and the probed function has yet to set its own. */
    if (stacks->kernel_frames.count <= 1)
        stacks->loss = LOSS_NO_UNWIND_INFO;
}

/* Keeps the workings of a probe out of its kernel stack. */
static void trim(const struct probe_source *source, struct stacks *stacks, struct cursor hit)
{
    const struct probe_plan *plan = &source->probes.plan;
    uint32_t index = cursor_value(&hit, struct probe_hit).site;
    if (!(stacks->record.flags & SAMPLE_IN_KERNEL) || index >= plan->sites.count)
        return;

    const struct probe_site *site = &plan->sites.items[index].site;
    if (probe_end_of(plan->request, site->probe, site->end).point->kind == PROBE_BPF)
        trim_bpf(stacks);
    else
        landmarks_drop_own_frames(source->parts->landmarks, &stacks->kernel_frames);

    /* A system call's own tracepoint is given the registers of the process. */
    if (stacks->kernel_frames.count == 0)
        stacks->record.flags &= ~(uint32_t)SAMPLE_IN_KERNEL;
}

static void add_sample(void *state, struct sample *sample)
{
    struct probe_source *source = state;

    probe_hits_add(&source->probes, sample->slice,
                   cursor_over(sample->payload.items, sample->payload.count),
                   totals_describe(source->parts->recorder, sample->stacks, sample->slice));
}

static void accept_sample(void *state, struct stacks *stacks, struct cursor hit)
{
    struct probe_source *source = state;
    struct sample sample = {stacks, .add = add_sample, .source = source};

    trim(source, stacks, hit);
    buffer_append(&sample.payload, hit.next, hit.left);
    pipeline_submit_at(source->parts->pipeline, source->parts->slices, sample);
}

static void take(void *state, const struct turn *turn)
{
    struct probe_source *source = state;
    const struct source_parts *parts = source->parts;

    /* In case the ring had no room for the record that says so. */
    if (!parts->controls->first_generation_until)
        probe_links_widen(&source->probes.links);
    parts->incidents->counts[LOSS_PROBE_MISSED] +=
        probes_take_misses(&source->probes, turn->now >= parts->slices->stop_time);
}

static void conclude(void *state)
{
    probes_report(&((struct probe_source *)state)->probes);
}

static void stop(void *state)
{
    probes_deinit(&((struct probe_source *)state)->probes);
}

const struct source probes_source = {
    .state_size = sizeof(struct probe_source),
    .record_types = 1 << RECORD_PROBE | 1 << RECORD_CROWDED_PROBE | 1 << RECORD_SECOND_GENERATION,
    .first_sample_source = SOURCE_FIRST_PROBE,
    .sample_source_count = PROBE_LIMIT,
    .configure = configure,
    .attach = attach,
    .accept_record = accept_record,
    .accept_sample = accept_sample,
    .take = take,
    .conclude = conclude,
    .stop = stop,
};
