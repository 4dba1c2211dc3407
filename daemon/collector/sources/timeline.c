#include "daemon/collector/sources/timeline.h"

#include <bpf/bpf.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/sizes.h"
#include "daemon/collector/pipeline/slice_events.h"

struct timeline {
    const struct source_parts *parts;
    /* How many of the events that the ring refused have been reported. */
    uint64_t lost_count;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct sampler_bpf *bpf = parts->bpf;
    uint32_t measures = parts->request->measures;
    const struct {
        struct bpf_program *program;
        enum measure measure;
    } needs[] = {
        {bpf->progs.follow_fork, MEASURE_TIMELINE},
        {bpf->progs.follow_exec, MEASURE_TIMELINE},
        {bpf->progs.follow_exit, MEASURE_TIMELINE},
        {bpf->progs.trace_waking, MEASURE_TIMELINE},
        {bpf->progs.enter_handler, MEASURE_INTERRUPTS},
        {bpf->progs.leave_handler, MEASURE_INTERRUPTS},
        {bpf->progs.enter_timer, MEASURE_INTERRUPTS},
        {bpf->progs.leave_timer, MEASURE_INTERRUPTS},
        {bpf->progs.enter_softirq, MEASURE_INTERRUPTS},
        {bpf->progs.leave_softirq, MEASURE_INTERRUPTS},
        {bpf->progs.queue_work, MEASURE_QUEUED_WORK},
        {bpf->progs.start_work, MEASURE_QUEUED_WORK},
        {bpf->progs.finish_work, MEASURE_QUEUED_WORK},
    };

    bpf_map__set_autocreate(bpf->maps.queued_work, measures & MEASURE_QUEUED_WORK);
    bpf_map__set_autocreate(bpf->maps.running_work, measures & MEASURE_QUEUED_WORK);
    bpf_map__set_max_entries(bpf->maps.lost_events, measures & MEASURE_TIMELINE
                                                        ? (uint32_t)libbpf_num_possible_cpus()
                                                        : 1);
    if (!(measures & MEASURE_TIMELINE))
        return 0;

    for (size_t i = 0; i < ARRAY_SIZE(needs); i++) {
        if (measures & needs[i].measure)
            bpf_program__set_autoload(needs[i].program, true);
    }
    bpf->rodata->settings.takes_timeline = true;
    bpf->rodata->settings.ring_size = sizes_of_host()->event_ring;
    ((struct timeline *)state)->parts = parts;
    return 1;
}

/* A million can come in a second, so each is copied only once: from the ring to its slice. */
static void accept_record(void *state, enum record_type type, struct cursor *bytes)
{
    struct slices *slices = ((struct timeline *)state)->parts->slices;
    const struct event_record *record = cursor_take(bytes, sizeof(*record));

    (void)type;
    if (record)
        timeline_add(slices_at(slices, record->event.time), &record->event, bytes->next,
                     bytes->left);
}

/* If the CPU is not known, nor are the times. */
static void add_lost(struct timeline *timeline, uint16_t cpu, struct lost_events lost)
{
    struct slices *slices = timeline->parts->slices;
    uint64_t first = lost.first ? lost.first : slices->latest;

    timeline->lost_count += lost.count;
    timeline_add_lost(slices_at(slices, first),
                      (struct trace_event){first, lost.last - lost.first, lost.count, .cpu = cpu},
                      LOSS_RING_FULL);
}

/* BPF counts a loss for its CPU, and then in the total. So the total is read first. */
static void take_lost(void *state, const struct turn *turn)
{
    struct timeline *timeline = state;
    const struct sampler_bpf *bpf = timeline->parts->bpf;
    uint64_t total = __atomic_load_n(&bpf->bss->counters.events_lost, __ATOMIC_RELAXED);
    struct lost_events lost;

    (void)turn;
    if (total <= timeline->lost_count)
        return;

    for (uint32_t cpu = 0; cpu < (uint32_t)libbpf_num_possible_cpus(); cpu++) {
        if (bpf_map_lookup_and_delete_elem(bpf_map__fd(bpf->maps.lost_events), &cpu, &lost) == 0 &&
            lost.count > 0)
            add_lost(timeline, (uint16_t)cpu, lost);
    }
    if (total > timeline->lost_count)
        add_lost(timeline, TRACE_NO_CPU,
                 (struct lost_events){.count = total - timeline->lost_count});
}

const struct source timeline_source = {
    .state_size = sizeof(struct timeline),
    .record_types = 1 << RECORD_EVENT,
    .configure = configure,
    .accept_record = accept_record,
    .take = take_lost,
};
