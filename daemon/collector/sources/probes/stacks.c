#include "daemon/collector/sources/probes/stacks.h"

/* Our program, and the trampoline that called it. */
#define OWN_BPF_FRAMES 2

static void trim_retaken(const struct wakers *wakers, struct sample *sample)
{
    const uint64_t *frames = sample->kernel_frames.items;
    size_t count = sample->kernel_frames.count;
    size_t first = 1;

    while (first < count && frames[first] != frames[0])
        first++;

    /* With the probe on a function of the scheduler's own, the first try found no frame at all. */
    if (first >= count)
        first = wakers_count_interrupt_frames(wakers, sample);
    vector_remove(&sample->kernel_frames, 0, first);
}

static void trim_bpf(struct sample *sample)
{
    vector_remove(&sample->kernel_frames, 0,
                  MINIMUM(sample->kernel_frames.count, (size_t)OWN_BPF_FRAMES));

    /* The kernel follows BPF by frame pointers, and the probed function has yet to set its own. */
    if (sample->kernel_frames.count <= 1)
        sample->loss = LOSS_NO_UNWIND_INFO;
}

void probe_stacks_trim(const struct probes *probes, const struct wakers *wakers,
                       struct sample *sample)
{
    if (sample->record.flags & SAMPLE_RETAKEN)
        trim_retaken(wakers, sample);
    if (sample->record.source < SOURCE_FIRST_PROBE || !(sample->record.flags & SAMPLE_IN_KERNEL))
        return;

    struct cursor bytes = cursor_over(sample->hit.items, sample->hit.count);
    uint32_t index = cursor_value(&bytes, struct probe_hit).site;
    if (index >= probes->plan.sites.count)
        return;

    const struct probe_site *site = &probes->plan.sites.items[index].site;
    if (probe_end_of(probes->plan.request, site->probe, site->end).point->kind == PROBE_BPF)
        trim_bpf(sample);
    else
        wakers_drop_own_frames(wakers, sample);

    /* A system call's own tracepoint is given the registers of the process. */
    if (sample->kernel_frames.count == 0)
        sample->record.flags &= ~(uint32_t)SAMPLE_IN_KERNEL;
}
