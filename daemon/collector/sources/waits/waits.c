/* Time off the CPU, and what ended each wait. */
#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/sampler.h"
#include "daemon/collector/pipeline/source.h"
#include "daemon/collector/sources/waits/amounts.h"
#include "daemon/collector/sources/waits/blocked.h"
#include "daemon/collector/sources/waits/causes.h"
#include "daemon/collector/sources/waits/doorbell.h"
#include "daemon/collector/sources/waits/holders.h"
#include "daemon/collector/sources/waits/rivals.h"
#include "daemon/collector/sources/waits/ticks.h"
#include "daemon/collector/sources/waits/wakers.h"
#include "lib/profile/derived/types.h"

/* For each sample of the CPU, there may be this many of waits. Past that the threshold rises. */
#define WAITS_PER_SAMPLE 4
#define WAIT_THRESHOLD_LIMIT SECOND

struct waits {
    const struct source_parts *parts;
    struct blocked blocked;
    struct wakers wakers;
    struct holders holders;
    struct ticks ticks;
    /* By CPU number. */
    VECTOR(struct doorbell) doorbells;
    /* BPF's count of the samples of waits and wakers, when last read. */
    uint64_t taken_count;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct waits *waits = state;
    struct sampler_bpf *bpf = parts->bpf;
    uint32_t measures = parts->request->measures;
    if (!(measures & MEASURE_WAKER))
        bpf_map__set_max_entries(bpf->maps.held_times, 1);
    if (!(measures & MEASURE_WAIT)) {
        bpf_map__set_max_entries(bpf->maps.watches, 1);
        bpf_map__set_max_entries(bpf->maps.ready_threads, 1);
        return 0;
    }

    waits->parts = parts;
    waits->wakers.landmarks = parts->landmarks;
    bpf->rodata->settings.takes_waits = true;
    bpf_program__set_autoload(bpf->progs.follow_switch, true);
    bpf_program__set_autoload(bpf->progs.follow_resumption, true);
    bpf_program__set_autoload(bpf->progs.visit_waiting, true);
    bpf_program__set_autoload(bpf->progs.watch_tick, !(measures & MEASURE_CPU));

    if (measures & MEASURE_WAKER) {
        bpf->rodata->settings.takes_wakers = true;
        bpf_program__set_autoload(bpf->progs.follow_waking, true);
    }
    return 1;
}

static int attach(void *state)
{
    const struct source_parts *parts = ((struct waits *)state)->parts;
    const struct sampler_settings *settings = &parts->bpf->rodata->settings;

    if (settings->takes_wakers || settings->has_kernel_returns)
        landmarks_load(parts->landmarks);
    return 0;
}

static int open_cpu(void *state, const struct cpu *cpu)
{
    struct waits *waits = state;
    int program = bpf_program__fd(waits->parts->bpf->progs.watch_tick);
    int result =
        program >= 0 && cpu->is_selected ? ticks_open_cpu(&waits->ticks, program, cpu->number) : 0;
    if (result < 0)
        return result;

    while (waits->doorbells.count <= cpu->number)
        vector_push(&waits->doorbells, (struct doorbell){0});
    return doorbell_open(&waits->doorbells.items[cpu->number],
                         bpf_map__fd(waits->parts->bpf->maps.doorbells), cpu->number);
}

static void close_cpu(void *state, const struct cpu *cpu)
{
    struct waits *waits = state;

    ticks_close_cpu(&waits->ticks, cpu->number);
    if (cpu->number < waits->doorbells.count)
        doorbell_close(&waits->doorbells.items[cpu->number]);
}

static void set_period(void *state, uint64_t period)
{
    ticks_set_period(&((struct waits *)state)->ticks, period);
}

static void start(void *state)
{
    struct waits *waits = state;

    blocked_init(&waits->blocked, waits->parts);
}

/* See SAMPLE_RETAKEN. */
static void trim_retaken(const struct landmarks *landmarks, struct kernel_frames *frames)
{
    size_t first = 1;

    while (first < frames->count && frames->items[first] != frames->items[0])
        first++;

    /* With the probe on a function of the scheduler's own, the first try found no frame at all. */
    if (first >= frames->count) {
        first = 0;
        while (first < frames->count && !landmarks_is_interrupt(landmarks, frames->items[first]))
            first++;
        while (first < frames->count && landmarks_is_interrupt(landmarks, frames->items[first]))
            first++;
    }
    vector_remove(frames, 0, first);
}

static void add_sample(void *state, struct sample *sample)
{
    const struct waits *waits = state;
    const struct sample_record *record = &sample->stacks->record;
    struct wait_preview preview = {0};

    if (record->flags & SAMPLE_UNSEEN)
        preview = blocked_find_preview(&waits->blocked, &record->wait);
    wait_amounts_add_sample(waits->parts, sample, preview);
}

/* The stacks of whatever ended a wait, or of the thread that held the lock that it was for. */
static struct stacks *take_culprit(struct waits *waits, struct sample_record *record)
{
    if (!record->wait.wakeup_value && !record->wait.waker)
        return NULL;
    if (record->wait.signs & SIGN_HOLDER_SAMPLED)
        return holders_choose(&waits->holders, record);
    return wakers_take(&waits->wakers, &record->wait);
}

static void submit(struct waits *waits, struct stacks *stacks)
{
    struct sample_record *record = &stacks->record;
    struct sample sample = {
        .stacks = stacks,
        .related = take_culprit(waits, record),
        .bystander = rivals_prepare(waits->parts->processes, record),
        .slice = blocked_first_slice(&waits->blocked, record->wait.begin, record->time),
        .add = add_sample,
        .source = waits,
    };

    if (sample.slice)
        pipeline_submit(waits->parts->pipeline, sample);
    else
        sample_deinit(&sample);
}

/* A wait with SIGN_MADE_READY has two culprits. The copy has only the wake-up of its second part.
 */
static struct stacks *copy_for_holder(const struct stacks *stacks)
{
    struct stacks *copy = stacks_copy_new(stacks);
    struct wait_span *wait = &copy->record.wait;

    copy->record.value = copy->record.resuming_time = 0;
    wait->id = wait->wanted_since;
    wait->wakeup_value = wait->held_value;
    wait->signs = (uint16_t)((wait->signs & ~SIGN_MADE_READY) | SIGN_LOCK | SIGN_HOLDER_SAMPLED);
    wait->rival = RIVAL_NONE;
    return copy;
}

static void accept_sample(void *state, struct stacks *stacks, struct cursor payload)
{
    struct waits *waits = state;
    struct sample_record *record = &stacks->record;
    bool is_holder = record->wait.signs & SIGN_HOLDER;

    (void)payload;
    if (record->source == SOURCE_WAKER && !is_holder) {
        stacks->is_from_scheduler = true;
        wakers_hold(&waits->wakers, stacks);
        return;
    }

    /* A holder's sample may be one of its CPU time, which has no wait. */
    stacks->is_from_scheduler = record->wait.id && record->wait.state != WAIT_STOLEN;
    stacks->is_asleep = record->wait.id && record->wait.state == WAIT_SLEEP;
    if (record->flags & SAMPLE_RETAKEN)
        trim_retaken(waits->parts->landmarks, &stacks->kernel_frames);
    if (is_holder) {
        holders_keep(&waits->holders, stacks);
        return;
    }

    struct stacks *copy = record->wait.held_value ? copy_for_holder(stacks) : NULL;

    submit(waits, stacks);
    if (copy)
        submit(waits, copy);
}

static void observe(void *state, struct sample *sample)
{
    struct waits *waits = state;
    if (!sample->stacks || sample->stacks->origin == STACKS_GIVEN)
        return;

    causes_teach_bpf(waits->parts, sample->stacks);
    if (sample->stacks->process->watched_parts & WATCH_PARKING)
        ticks_require(&waits->ticks);
}

static void pace(struct waits *waits)
{
    const struct source_parts *parts = waits->parts;
    volatile uint64_t *threshold = &parts->controls->wait_threshold;
    uint64_t period = parts->slices->period;
    uint64_t budget =
        WAITS_PER_SAMPLE * (SECOND / period) * MAXIMUM(cpus_count_sampled(parts->cpus), 1U);
    uint64_t taken =
        sampler_take_growth(&parts->bpf->bss->counters.waits_taken, &waits->taken_count);

    if (taken > budget)
        *threshold = MINIMUM(*threshold * (taken + budget / 4) / budget, WAIT_THRESHOLD_LIMIT);
    else if (taken < budget / 2)
        *threshold = MAXIMUM(*threshold * 2 / 3, period);
}

static uint64_t settle(void *state, const struct turn *turn)
{
    struct waits *waits = state;
    uint64_t until = blocked_advance(&waits->blocked, turn->drained_until);

    if (turn->is_housekeeping) {
        wakers_sweep(&waits->wakers, turn->now);
        holders_sweep(&waits->holders, turn->now);
    }
    if (turn->is_housekeeping && !(waits->parts->request->measures & MEASURE_EVERY_WAIT))
        pace(waits);
    return until;
}

static uint64_t deadline(const void *state)
{
    return blocked_deadline(&((const struct waits *)state)->blocked);
}

static void describe(const void *state, struct collector_status *status)
{
    status->blocked_threads = (uint32_t)((const struct waits *)state)->blocked.threads.count;
}

const struct source waits_source = {
    .state_size = sizeof(struct waits),
    .first_sample_source = SOURCE_WAIT,
    .sample_source_count = 2,
    .configure = configure,
    .attach = attach,
    .open_cpu = open_cpu,
    .close_cpu = close_cpu,
    .set_period = set_period,
    .start = start,
    .accept_sample = accept_sample,
    .observe = observe,
    .settle = settle,
    .deadline = deadline,
    .describe = describe,
};
