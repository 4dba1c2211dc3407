#include "daemon/collector/pipeline/totals.h"

#include <stdio.h>

#include "daemon/collector/sources/gpu/leaves.h"
#include "daemon/collector/sources/probes/hits.h"
#include "lib/profile/builder.h"

static uint32_t add_state(struct profile *profile, uint32_t labels, enum wait_state state)
{
    static const char *const names[WAIT_STATE_COUNT] = {"sleep", "io", "runnable", "stolen"};

    return profile_add_label(profile, labels, "state", names[state % WAIT_STATE_COUNT]);
}

void totals_add_wait(struct slice *slice, struct profile_total total, enum wait_state state,
                     struct trace_event part)
{
    if (part.value == 0)
        return;

    total.stream = slice->streams[SOURCE_WAIT];
    total.labels = add_state(slice->profile, total.labels, state);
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

static void add_wait(const struct recorder *recorder, const struct slices *slices,
                     const struct sample *sample)
{
    const struct sample_record *record = &sample->record;
    uint64_t woken_at = record->time - MINIMUM(record->wait.runnable_time, record->time);
    uint64_t done = record->wait.begin;

    vector_for_each(&slices->open, entry) {
        struct slice *slice = *entry;
        uint64_t until = MINIMUM(slice->end, record->time);
        if (slice->end < sample->slice->end ||
            value_before(record, until) <= value_before(record, done))
            continue;

        struct profile_total total = recorder_describe(recorder, sample, slice->profile);
        uint64_t middle = MINIMUM(MAXIMUM(woken_at, done), until);

        /* The sample counts once, with its first part. */
        total.count = value_before(record, done) == 0;
        totals_add_wait(slice, total, record->wait.state, part_between(record, done, middle));
        total.count = value_before(record, middle) == 0;
        totals_add_wait(slice, total, WAIT_RUNNABLE, part_between(record, middle, until));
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
static void add_resuming(const struct recorder *recorder, const struct slices *slices,
                         const struct sample *sample)
{
    struct slice *slice = slice_at_end(slices, &sample->record);
    if (!slice)
        return;

    struct profile_total total = recorder_describe(recorder, sample, slice->profile);
    struct trace_event event = timeline_event_of(&sample->record, TRACE_SAMPLE);

    if (total.loss != LOSS_PROFILE_FULL)
        total.stack = recorder_add_marker(slice->profile, total.stack, NAME_RESUMING);
    total.stream = slice->streams[SOURCE_CPU];
    total.count = 1;
    total.value = event.value = sample->record.resuming_time;
    timeline_add_total(slice, total, event, NULL, 0);
}

/* Whom a wait was for is known only when it ends, so all of it is counted then. */
static void add_wakeup(const struct recorder *recorder, const struct slices *slices,
                       const struct sample *sample)
{
    const struct sample_record *record = &sample->record;
    struct slice *slice = slice_at_end(slices, record);
    if (!slice)
        return;

    struct profile_total total = recorder_describe(recorder, sample, slice->profile);

    if (sample->waker)
        sample->waker->slice = slice;
    recorder_describe_waker(recorder, sample, slice->profile, &total);
    if (sample->waker)
        sample->waker->slice = NULL;

    total.stream = slice->streams[SOURCE_WAKER];
    total.labels = add_state(slice->profile, total.labels,
                             record->wait.state == WAIT_IO ? WAIT_IO : WAIT_SLEEP);
    total.count = 1;
    total.value = record->wait.wakeup_value;
    profile_add_total(slice->profile, total);
}

static void add_counts(const struct sample *sample)
{
    struct slice *slice = sample->slice;
    struct process_counts counts = {sample->record.task.pid, .counts = *sample->counts};

    memcpy(counts.comm, sample->record.task.comm, sizeof(counts.comm));
    snprintf(counts.service, sizeof(counts.service), "%s", recorder_service_of(sample));

    uint32_t index =
        table_intern(&slice->counts_places, &(struct counts_place){(uint32_t)counts.pid});
    struct counts_place *place = &slice->counts_places.items[index];
    struct process_counts *last = place->number ? &slice->counts.items[place->number - 1] : NULL;

    if (last && memcmp(last, &counts, offsetof(struct process_counts, counts)) == 0) {
        task_counts_add(&last->counts, &counts.counts);
    } else {
        vector_push(&slice->counts, counts);
        place->number = (uint32_t)slice->counts.count;
    }
}

bool totals_omits_waits(const struct task_identity *task)
{
    return task->tid != task->pid &&
           memcmp(task->thread, SHIM_THREAD_NAME, sizeof(SHIM_THREAD_NAME)) == 0;
}

void totals_add_sample(const struct recorder *recorder, const struct slices *slices,
                       const struct sample *sample)
{
    if (sample->counts) {
        add_counts(sample);
    } else if (sample->record.source == SOURCE_GPU) {
        gpu_leaves_record(recorder, sample);
    } else if (sample->record.source == SOURCE_WAIT) {
        if (sample->record.resuming_time)
            add_resuming(recorder, slices, sample);
        if (totals_omits_waits(&sample->record.task))
            return;

        add_wait(recorder, slices, sample);
        if (sample->record.wait.wakeup_value)
            add_wakeup(recorder, slices, sample);
    } else {
        struct profile_total total = recorder_describe(recorder, sample, sample->slice->profile);

        total.stream = sample->slice->streams[sample->record.source];
        total.count = 1;
        total.value = sample->record.value;
        if (sample->record.flags & SAMPLE_MADE_UP)
            total.count = MAXIMUM(total.value / slices->period, 1UL);
        if (sample->record.source >= SOURCE_FIRST_PROBE)
            probe_hits_add(recorder->probes, sample->slice,
                           cursor_over(sample->hit.items, sample->hit.count), total);
        else
            timeline_add_total(sample->slice, total,
                               timeline_event_of(&sample->record, TRACE_SAMPLE), NULL, 0);
    }
}

void totals_add_lost(struct slice *slice, enum sample_source source,
                     const struct lost_process *process, struct lost_amount amount,
                     enum loss_reason reason)
{
    struct profile_total total = {
        .stream = slice->streams[source],
        .labels = process ? recorder_add_process_labels(slice->profile, process->pid, process->user,
                                                        process->comm)
                          : 0,
        .count = amount.count,
        .value = amount.value,
    };

    slice->is_urgent = true;
    profile_add_lost(slice->profile, total, reason);
    timeline_add_lost(slice,
                      (struct trace_event){amount.time ? amount.time : slice->begin,
                                           .value = amount.count, .pid = process ? process->pid : 0,
                                           .cpu = TRACE_NO_CPU},
                      reason);
}
