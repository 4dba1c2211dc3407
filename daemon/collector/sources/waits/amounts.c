#include "daemon/collector/sources/waits/amounts.h"

#include "daemon/collector/pipeline/slice_events.h"
#include "daemon/collector/sources/waits/causes.h"
#include "daemon/collector/sources/waits/rivals.h"
#include "lib/profile/builder.h"

/* A sample that is being added. It may give several totals with one stack in the same slice. */
struct wait {
    const struct source_parts *parts;
    const struct sample *sample;
    struct wait_preview preview;
    const struct slice *described_in;
    struct profile_total described;
    /* It is set along with those. */
    enum wait_cause cause;
};

static struct profile_total describe(struct wait *wait, struct slice *slice)
{
    const struct stacks *stacks = wait->sample->stacks;

    if (wait->described_in != slice && wait->preview.profile) {
        AUTO_COPIER struct profile_copier copier;

        profile_copier_init(&copier, slice->profile, wait->preview.profile);
        wait->described = ledger_copy_total(&slice->ledger, &copier, wait->preview.total);
        wait->cause = wait->preview.cause;
    } else if (wait->described_in != slice) {
        wait->described = recorder_describe(wait->parts->recorder, stacks, slice);
        wait->cause = causes_find(wait->parts, stacks, slice->profile, wait->described.stack);
    }
    wait->described_in = slice;
    return wait->described;
}

/* `label` is the slice's place for this key and text. */
static uint32_t add_kept_label(struct slice *slice, uint32_t labels, struct profile_label *label,
                               const char *key, const char *text)
{
    if (!label->key) {
        label->key = profile_add_string(slice->profile, key);
        label->text = profile_add_string(slice->profile, text);
    }
    label->parent = labels;
    return profile_link_label(slice->profile, *label);
}

static uint32_t add_reason(const struct request *request, struct slice *slice, uint32_t labels,
                           enum wait_state state, enum wait_cause cause)
{
    static const char *const names[WAIT_STATE_COUNT] = {"sleep", "io", "runnable", "stolen"};

    state %= WAIT_STATE_COUNT;
    labels = add_kept_label(slice, labels, &slice->wait_states[state], "state", names[state]);
    if (request->omits_cause)
        return labels;
    return add_kept_label(slice, labels, &slice->wait_causes[cause], PROFILE_CAUSE_KEY,
                          cause_name(cause));
}

/* The part of a stretch's value that falls before a time. */
static uint64_t value_before(const struct wait_stretch *stretch, uint64_t time)
{
    uint64_t begin = stretch->span->begin;
    uint64_t length = MAXIMUM(stretch->end - begin, 1UL);
    uint64_t part = MINIMUM(MAXIMUM(time, begin) - begin, length);

    return (uint64_t)((unsigned __int128)stretch->value * part / length);
}

/* A time within a stretch that has one state and one cause. */
struct part {
    uint64_t begin;
    uint64_t end;
    enum wait_state state;
    enum wait_cause cause;
};

static void add_part(const struct source_parts *parts, struct slice *slice,
                     struct profile_total total, const struct wait_stretch *stretch,
                     struct part part)
{
    total.value = value_before(stretch, part.end) - value_before(stretch, part.begin);
    if (total.value == 0)
        return;

    struct rival rival = {0};
    if (part.cause == CAUSE_PREEMPTED) {
        rival = rivals_name(parts->processes, stretch->span, stretch->end, stretch->user);

        /* An idle CPU takes a moment to wake. */
        part.cause = rival.service ? CAUSE_PREEMPTED : CAUSE_OTHER;
    }

    total.labels = add_reason(parts->request, slice, total.labels, part.state, part.cause);
    if (rival.service && total.loss != LOSS_PROFILE_FULL && !parts->request->omits_by) {
        total.labels =
            profile_add_label(slice->profile, total.labels, PROFILE_BY_KEY, rival.service);
        total.labels = profile_add_label(slice->profile, total.labels, PROFILE_RIVAL_KEY,
                                         rival.is_other_user ? PROFILE_OTHER_USER : "");
    }

    /* The sample counts once, with its first part. */
    total.count = value_before(stretch, part.begin) == 0;
    total.stream = slice->streams[SOURCE_WAIT];
    timeline_add_total(slice, total,
                       (struct trace_event){part.end, part.end - part.begin, total.value,
                                            .pid = stretch->pid, .tid = stretch->tid,
                                            .kind = TRACE_WAIT, .cpu = TRACE_NO_CPU},
                       NULL, 0);
}

/*
 * A thread sleeps, may go on sleeping for an interpreter's lock, is woken, waits until its quota is
 * refilled, and then waits for its turn.
 */
static void add_between(const struct source_parts *parts, struct slice *slice,
                        struct profile_total total, const struct wait_stretch *stretch,
                        uint64_t begin, uint64_t end)
{
    const struct wait_span *span = stretch->span;
    uint64_t woken_at = span->state == WAIT_RUNNABLE
                            ? begin
                            : stretch->end - MINIMUM(span->runnable_time, stretch->end);

    woken_at = MINIMUM(MAXIMUM(woken_at, begin), end);

    uint64_t refilled_at = MINIMUM(MAXIMUM(span->throttled_until, woken_at), end);
    uint64_t ready_at = span->signs & SIGN_MADE_READY
                            ? MINIMUM(MAXIMUM(span->wanted_since, begin), woken_at)
                            : woken_at;

    add_part(parts, slice, total, stretch,
             (struct part){begin, ready_at, span->state, stretch->cause});
    add_part(parts, slice, total, stretch,
             (struct part){ready_at, woken_at, span->state, CAUSE_GIL});
    add_part(parts, slice, total, stretch,
             (struct part){woken_at, refilled_at, WAIT_RUNNABLE, CAUSE_THROTTLED});
    add_part(parts, slice, total, stretch,
             (struct part){refilled_at, end, WAIT_RUNNABLE, CAUSE_PREEMPTED});
}

void wait_amounts_add(const struct source_parts *parts, struct slice *slice,
                      struct profile_total total, const struct wait_stretch *stretch)
{
    add_between(parts, slice, total, stretch, stretch->span->begin, stretch->end);
}

static void add_wait(struct wait *wait)
{
    const struct sample *sample = wait->sample;
    const struct sample_record *record = &sample->stacks->record;
    struct wait_stretch stretch = {&record->wait,    record->time,     record->value,
                                   record->task.pid, record->task.tid, record->task.user};
    uint64_t done = record->wait.begin;

    vector_for_each(&wait->parts->slices->open, entry) {
        struct slice *slice = *entry;
        uint64_t until = MINIMUM(slice->end, record->time);
        if (slice->end < sample->slice->end ||
            value_before(&stretch, until) <= value_before(&stretch, done))
            continue;

        struct profile_total total = describe(wait, slice);

        stretch.cause = wait->cause;
        add_between(wait->parts, slice, total, &stretch, done, until);
        done = until;
    }
}

/* The slice in which a wait ended, or NULL if that was after the last. */
static struct slice *slice_at_end(const struct slices *slices, const struct sample_record *record)
{
    size_t index = vector_partition_point(&slices->open, slice, (*slice)->end <= record->time);

    return index < slices->open.count ? slices->open.items[index] : NULL;
}

/* bpf/brief_turns.h says where this CPU time comes from. */
static void add_resuming(struct wait *wait)
{
    const struct sample_record *record = &wait->sample->stacks->record;
    struct slice *slice = slice_at_end(wait->parts->slices, record);
    if (!slice)
        return;

    struct profile_total total = describe(wait, slice);
    struct trace_event event = timeline_event_of(record, TRACE_SAMPLE);

    if (total.loss != LOSS_PROFILE_FULL)
        total.stack = profile_add_marker(slice->profile, total.stack, NAME_RESUMING);
    total.stream = slice->streams[SOURCE_CPU];
    total.count = 1;
    total.value = event.value = record->resuming_time;
    timeline_add_total(slice, total, event, NULL, 0);
}

/* A waker with no process is an interrupt if it has kernel frames, and otherwise is no target. */
static void describe_waker(const struct wait *wait, struct slice *slice,
                           struct profile_total *total)
{
    const struct recorder *recorder = wait->parts->recorder;
    const struct sample *sample = wait->sample;
    struct profile *profile = slice->profile;
    const struct stacks *waker = sample->related;
    if (loss_drops_stack(total->loss))
        return;

    /* Until BPF samples the holder of an interpreter's lock, only its release can show who it was.
     */
    bool is_held = wait->cause == CAUSE_GIL;
    if (is_held && waker && waker->process != sample->stacks->process)
        waker = NULL;

    total->stack =
        profile_add_marker(profile, total->stack, is_held ? PROFILE_HELD_BY : PROFILE_WOKEN_BY);
    if (!waker) {
        total->stack =
            profile_add_marker(profile, total->stack, loss_marker(LOSS_WAKER_UNKNOWN).text);
        total->loss = total->loss ? total->loss : LOSS_WAKER_UNKNOWN;
    } else if (waker->process) {
        AUTO_FREE char *name = memory_format("[thread %s]", waker->record.task.thread);

        if (waker->record.task.user != sample->stacks->record.task.user)
            total->labels =
                profile_add_label(profile, total->labels, PROFILE_WAKER_KEY, PROFILE_OTHER_USER);
        total->stack = profile_add_marker(profile, total->stack, name);
        recorder_add_stacks(recorder, waker, slice, total);
    } else if (waker->kernel_frames.count > 0) {
        total->stack = recorder_add_kernel_frames(
            recorder, waker, profile, profile_add_marker(profile, total->stack, "[interrupt]"));
    } else {
        total->stack = profile_add_marker(profile, total->stack, PROFILE_OUTSIDE);
    }
}

/* Whom a wait was for is known only when it ends, so all of it is counted then. */
static void add_wakeup(struct wait *wait)
{
    const struct sample_record *record = &wait->sample->stacks->record;
    struct slice *slice = slice_at_end(wait->parts->slices, record);
    if (!slice)
        return;

    struct profile_total total = describe(wait, slice);

    describe_waker(wait, slice, &total);
    total.stream = slice->streams[SOURCE_WAKER];
    total.labels = add_reason(wait->parts->request, slice, total.labels,
                              record->wait.state == WAIT_IO ? WAIT_IO : WAIT_SLEEP, wait->cause);
    total.count = 1;
    total.value = record->wait.wakeup_value;
    profile_add_total(slice->profile, total);
}

bool wait_amounts_omits(const struct task_identity *task)
{
    return task->tid != task->pid &&
           memcmp(task->thread, SHIM_THREAD_NAME, sizeof(SHIM_THREAD_NAME)) == 0;
}

void wait_amounts_add_sample(const struct source_parts *parts, const struct sample *sample,
                             struct wait_preview preview)
{
    const struct sample_record *record = &sample->stacks->record;
    struct wait wait = {parts, sample, preview};

    if (record->resuming_time)
        add_resuming(&wait);
    if (wait_amounts_omits(&record->task))
        return;

    add_wait(&wait);
    if (record->wait.wakeup_value)
        add_wakeup(&wait);
}
