#include "daemon/collector/sources/waits/amounts.h"

#include "daemon/collector/pipeline/slice_events.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/owner.h"

/* A sample that is being added. It may give several totals with one stack in the same slice. */
struct wait {
    const struct recorder *recorder;
    const struct slices *slices;
    const struct sample *sample;
    const struct slice *described_in;
    struct profile_total described;
};

static struct profile_total describe(struct wait *wait, struct slice *slice)
{
    if (wait->described_in != slice)
        wait->described = recorder_describe(wait->recorder, wait->sample->stacks, slice);
    wait->described_in = slice;
    return wait->described;
}

static uint32_t add_state(struct slice *slice, uint32_t labels, enum wait_state state)
{
    static const char *const names[WAIT_STATE_COUNT] = {"sleep", "io", "runnable", "stolen"};
    struct profile_label *label = &slice->wait_states[state % WAIT_STATE_COUNT];

    if (!label->key) {
        label->key = profile_add_string(slice->profile, "state");
        label->text = profile_add_string(slice->profile, names[state % WAIT_STATE_COUNT]);
    }
    label->parent = labels;
    return profile_link_label(slice->profile, *label);
}

void wait_amounts_add(struct slice *slice, struct profile_total total, enum wait_state state,
                      struct trace_event part)
{
    if (part.value == 0)
        return;

    total.stream = slice->streams[SOURCE_WAIT];
    total.labels = add_state(slice, total.labels, state);
    total.value = part.value;
    part.kind = TRACE_WAIT;
    part.cpu = TRACE_NO_CPU;
    timeline_add_total(slice, total, part, NULL, 0);
}

/* The part of a sample's value that falls before a time. */
static uint64_t value_before(const struct sample_record *record, uint64_t time)
{
    uint64_t begin = record->wait.begin;
    uint64_t length = MAXIMUM(record->time - begin, 1UL);
    uint64_t part = MINIMUM(MAXIMUM(time, begin) - begin, length);

    return (uint64_t)((unsigned __int128)record->value * part / length);
}

/* The part of a wait that lies between two times. */
static struct trace_event part_between(const struct sample_record *record, uint64_t begin,
                                       uint64_t end)
{
    return (struct trace_event){end, end - begin,
                                value_before(record, end) - value_before(record, begin),
                                .pid = record->task.pid, .tid = record->task.tid};
}

static void add_wait(struct wait *wait)
{
    const struct sample *sample = wait->sample;
    const struct sample_record *record = &sample->stacks->record;
    uint64_t woken_at = record->time - MINIMUM(record->wait.runnable_time, record->time);
    uint64_t done = record->wait.begin;

    vector_for_each(&wait->slices->open, entry) {
        struct slice *slice = *entry;
        uint64_t until = MINIMUM(slice->end, record->time);
        if (slice->end < sample->slice->end ||
            value_before(record, until) <= value_before(record, done))
            continue;

        struct profile_total total = describe(wait, slice);
        uint64_t middle = MINIMUM(MAXIMUM(woken_at, done), until);

        /* The sample counts once, with its first part. */
        total.count = value_before(record, done) == 0;
        wait_amounts_add(slice, total, record->wait.state, part_between(record, done, middle));
        total.count = value_before(record, middle) == 0;
        wait_amounts_add(slice, total, WAIT_RUNNABLE, part_between(record, middle, until));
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
    struct slice *slice = slice_at_end(wait->slices, record);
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
static void describe_waker(const struct recorder *recorder, const struct sample *sample,
                           struct slice *slice, struct profile_total *total)
{
    struct profile *profile = slice->profile;
    const struct stacks *waker = sample->related;
    if (loss_drops_stack(total->loss))
        return;

    total->stack = profile_add_marker(profile, total->stack, PROFILE_WOKEN_BY);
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
    struct slice *slice = slice_at_end(wait->slices, record);
    if (!slice)
        return;

    struct profile_total total = describe(wait, slice);

    describe_waker(wait->recorder, wait->sample, slice, &total);
    total.stream = slice->streams[SOURCE_WAKER];
    total.labels =
        add_state(slice, total.labels, record->wait.state == WAIT_IO ? WAIT_IO : WAIT_SLEEP);
    total.count = 1;
    total.value = record->wait.wakeup_value;
    profile_add_total(slice->profile, total);
}

bool wait_amounts_omits(const struct task_identity *task)
{
    return task->tid != task->pid &&
           memcmp(task->thread, SHIM_THREAD_NAME, sizeof(SHIM_THREAD_NAME)) == 0;
}

void wait_amounts_add_sample(const struct recorder *recorder, const struct slices *slices,
                             const struct sample *sample)
{
    const struct sample_record *record = &sample->stacks->record;
    struct wait wait = {recorder, slices, sample};

    if (record->resuming_time)
        add_resuming(&wait);
    if (wait_amounts_omits(&record->task))
        return;

    add_wait(&wait);
    if (record->wait.wakeup_value)
        add_wakeup(&wait);
}
