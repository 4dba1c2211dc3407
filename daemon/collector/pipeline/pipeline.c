#include "daemon/collector/pipeline/pipeline.h"

#include "daemon/collector/pipeline/totals.h"
#include "daemon/collector/process/labels.h"
#include "daemon/collector/process/perf_maps.h"
#include "daemon/collector/process/suspected_copies.h"
#include "daemon/collector/sources/probes/stacks.h"
#include "daemon/collector/stacks/extra_copies.h"
#include "daemon/collector/stacks/fiber_start.h"
#include "daemon/collector/stacks/python_checks.h"
#include "daemon/collector/stacks/stopped_thread.h"
#include "lib/base/clock.h"

/* Short enough for a scraper that allows three seconds beyond the profile's length. */
#define SAMPLE_PATIENCE (2 * SECOND)
#define WAITING_SAMPLE_LIMIT 16384
#define WAITING_STACK_LIMIT (32U << 20)

/* Each job ends at a file that was not yet open, so this bounds the new files in one stack. */
#define JOBS_PER_SAMPLE 64

/* A process with no more mappings than this has them all opened at once, in case it is brief. */
#define EAGER_MAPPING_LIMIT 16

static size_t copied_bytes(const struct sample *sample)
{
    return sample->is_blocked
               ? 0
               : sample->stack.count + (sample->waker ? sample->waker->stack.count : 0);
}

void pipeline_submit(struct pipeline *pipeline, struct sample *sample)
{
    if (sample->slice)
        sample->slice->pending_count++;
    pipeline->waiting_stack_bytes += copied_bytes(sample);
    vector_push(&pipeline->waiting, sample);
}

void pipeline_accept(struct pipeline *pipeline, struct cursor bytes)
{
    struct sample *sample =
        sample_create(bytes, pipeline->waiting_stack_bytes < WAITING_STACK_LIMIT);
    if (!sample)
        return;

    const struct sample_record *record = &sample->record;
    if (record->source == SOURCE_WAKER) {
        wakers_hold(&pipeline->wakers, sample);
        return;
    }

    probe_stacks_trim(pipeline->recorder.probes, &pipeline->wakers, sample);

    sample->waker =
        record->wait.wakeup_value ? wakers_take(&pipeline->wakers, &record->wait) : NULL;
    sample->slice = record->source == SOURCE_WAIT
                        ? slices_for_wait(pipeline->slices, record->wait.begin, record->time)
                        : slices_at(pipeline->slices, record->time);
    if (!sample->slice) {
        sample_destroy(sample);
        return;
    }

    pipeline->sample_count++;
    pipeline->finished_in_bpf_count += !unwind_can_resume(record->status);
    pipeline_submit(pipeline, sample);
}

/* Lets BPF walk through this mapping from now on. */
static void teach_bpf(struct pipeline *pipeline, struct sample *sample,
                      const struct mapping *mapping)
{
    interpreters_meet(&pipeline->interpreters, sample, mapping,
                      lookups_open_file(pipeline->lookups, mapping));
    if (sample->process->until == FOREVER)
        walk_view_add(&sample->process->view, &pipeline->lookups->processes->tables,
                      lookups_describe(pipeline->lookups, sample->process, mapping), mapping);
}

/* Has the file opened that the names for a mapping will come from. */
static bool need_names(struct pipeline *pipeline, const struct sample *sample,
                       const struct mapping *mapping, uint64_t address)
{
    if (!suspected_copies_need(pipeline->lookups, sample->process, &sample->record, mapping,
                               address))
        return false;
    if (!mapping->file)
        return perf_maps_need(pipeline->lookups, sample->process, &sample->record);
    return lookups_need_file(pipeline->lookups, sample->process, &sample->record, mapping, address);
}

/* Returns false if the sample has to wait for a file, which it does only if `may_wait`. */
static bool check_frames(struct pipeline *pipeline, struct sample *sample, bool may_wait)
{
    const struct mapping *previous = NULL;

    for (size_t i = sample->checked_count; i < sample->user_frames.count; i++) {
        uint64_t address = sample->user_frames.items[i].address;
        const struct mapping *mapping = sample_mapping_near(sample, address, previous);
        bool is_from_bpf = i < sample->record.user_frame_count;

        if (!mapping) {
            sample_truncate(sample, i, LOSS_UNKNOWN_MAPPING);
            break;
        }
        if (mapping != previous) {
            if (!need_names(pipeline, sample, mapping, address) && may_wait)
                return false;
            teach_bpf(pipeline, sample, mapping);
        }
        if (is_from_bpf && !mapping->file &&
            walk_view_was_outgrown(&sample->process->view, &sample->record))
            sample->user_frames.items[i].is_inferred = true;
        if (is_from_bpf &&
            !walk_view_was_right(&sample->process->view, &sample->record, address, mapping))
            sample_truncate(sample, i + 1, LOSS_MAPPING_CHANGED);

        previous = mapping;
        sample->checked_count = i + 1;
    }
    return true;
}

/* At a process's first sample: all of a small one's files, and any that may hold an interpreter. */
static bool open_first_files(struct pipeline *pipeline, const struct sample *sample)
{
    const struct mapping_list *mappings = &sample->process->space->current;
    bool is_ready = true;

    if (sample->record.generation != 0)
        return true;

    vector_for_each(mappings, mapping) {
        if (mapping->since <= sample->record.time &&
            (mappings->count <= EAGER_MAPPING_LIMIT ||
             interpreters_is_likely(sample->process, mapping)))
            is_ready &= lookups_need_file(pipeline->lookups, sample->process, &sample->record,
                                          mapping, mapping->begin);
    }
    return is_ready;
}

/* The native walk may never get as far as the interpreter, so it is also sought among the mappings.
 */
static void seek_interpreter(struct pipeline *pipeline, struct sample *sample)
{
    if (sample->record.generation != 0 || !(sample->record.flags & SAMPLE_HAS_USER_STACK))
        return;

    vector_for_each(&sample->process->space->current, mapping)
        interpreters_meet(&pipeline->interpreters, sample, mapping,
                          lookups_open_file(pipeline->lookups, mapping));
}

/* Why the inspector cannot take the walk on from this mapping, or LOSS_NONE. */
static enum loss_reason find_obstacle(struct pipeline *pipeline, const struct sample *sample,
                                      const struct mapping *mapping, uint64_t address)
{
    const struct file *file = lookups_open_file(pipeline->lookups, mapping);

    if (sample->record.flags & SAMPLE_32_BIT)
        return LOSS_COMPAT_PROGRAM;
    if (mapping->file && !file)
        return LOSS_FILE_UNAVAILABLE;

    if (file && file->strikes >= FILE_STRIKE_LIMIT) {
        struct chunk_key key = {file->handle, (uint32_t)((address - mapping->bias) >> CHUNK_SHIFT)};

        rule_pool_add_dead_end(pipeline->unwinder->pool, key);
        return LOSS_BAD_UNWIND_INFO;
    }
    return sample->stack.count == 0 || sample->job_count >= JOBS_PER_SAMPLE ? LOSS_UNWINDER_BUSY
                                                                            : LOSS_NONE;
}

/* Returns whether the walk is over. */
static bool resume_walk(struct pipeline *pipeline, struct sample *sample)
{
    const struct unwind_state *state = &sample->record.state;
    uint64_t address = unwind_state_address(state);
    const struct mapping *mapping = sample_mapping(sample, address);

    if (fiber_start_is_reached(sample)) {
        sample->record.status = UNWIND_WHOLE;
        return true;
    }
    if (!mapping) {
        /* A bad return address is no reason to read the mappings again, but the leaf is. */
        if (sample->user_frames.count == 0 &&
            !lookups_need_fresh_mappings(pipeline->lookups, sample->process, &sample->record))
            return false;
        sample_abandon(sample,
                       state->flags & UNWIND_GUESSED ? LOSS_NO_UNWIND_INFO : LOSS_UNKNOWN_MAPPING);
        return true;
    }

    bool has_file =
        suspected_copies_need(pipeline->lookups, sample->process, &sample->record, mapping,
                              address) &&
        lookups_need_file(pipeline->lookups, sample->process, &sample->record, mapping, address);
    if (!open_first_files(pipeline, sample) || !has_file)
        return false;
    teach_bpf(pipeline, sample, mapping);

    enum loss_reason obstacle = find_obstacle(pipeline, sample, mapping, address);
    bool asks_for_code = sample->job_count > 0 && sample->record.status == UNWIND_NEED_RULE;
    if (obstacle)
        sample_abandon(sample, obstacle);
    else if (!asks_for_code || extra_copies_need_code(pipeline->lookups, sample))
        unwinder_submit(pipeline->unwinder, sample);
    return obstacle != LOSS_NONE;
}

static bool advance_stacks(struct pipeline *pipeline, struct sample *sample)
{
    /* A large process takes many jobs, and its next samples should not wait for them all. */
    if (!sample->job && sample->job_count == 1)
        seek_interpreter(pipeline, sample);
    if (sample->job || !lookups_need_process(pipeline->lookups, sample->process, &sample->record) ||
        (sample->is_blocked && !outside_need_stack(pipeline->lookups, sample)) ||
        !check_frames(pipeline, sample, true))
        return false;
    if (unwind_can_resume(sample->record.status) && !resume_walk(pipeline, sample))
        return false;
    if (!check_frames(pipeline, sample, true) ||
        !extra_copies_need_stack(pipeline->lookups, sample))
        return false;

    if (!sample->is_blocked)
        return true;

    seek_interpreter(pipeline, sample);
    return outside_need_python(pipeline->lookups, pipeline->recorder.python_codes, sample);
}

/* The waker, if it has stacks of a process to be finished. */
static struct sample *waker_of(const struct sample *sample)
{
    return sample->waker && sample->waker->record.task.pid ? sample->waker : NULL;
}

/* Returns whether the sample is ready for its profile. */
static bool advance_sample(struct pipeline *pipeline, struct sample *sample)
{
    /* Asked for first, while the process lives, but nothing else waits for them. */
    bool is_ready = labels_need(pipeline->lookups, sample->process, &sample->record);

    is_ready &= advance_stacks(pipeline, sample);
    return (!waker_of(sample) || advance_stacks(pipeline, sample->waker)) && is_ready;
}

static void stop_waiting(struct pipeline *pipeline, struct sample *sample)
{
    for (; sample; sample = waker_of(sample)) {
        unwinder_cancel(pipeline->unwinder, sample);
        outside_cancel(sample);
        extra_copies_cancel(sample);
        check_frames(pipeline, sample, false);
        if (unwind_can_resume(sample->record.status))
            sample_abandon(sample, LOSS_UNWINDER_BUSY);
    }
}

static void finish_sample(struct pipeline *pipeline, struct sample *sample)
{
    uint64_t *incidents = sample->slice ? sample->slice->profile->incidents : pipeline->incidents;

    for (struct sample *part = sample; part; part = waker_of(part)) {
        struct process *process = part->process;

        seek_interpreter(pipeline, part);
        python_checks_apply(part);
        if (!part->counts && part->record.source != SOURCE_GPU)
            interpreters_review(&pipeline->interpreters, part, incidents);
        walk_view_renew(&process->view, &part->record);
        if (walk_tables_publish(&pipeline->lookups->processes->tables, process->pid, process->stamp,
                                &process->view, process->space))
            incidents[LOSS_PROCESS_TABLE_FULL]++;
    }

    pipeline->waiting_stack_bytes -= copied_bytes(sample);
    if (!sample->slice) {
        vector_push(&pipeline->blocked, sample);
        return;
    }

    totals_add_sample(&pipeline->recorder, pipeline->slices, sample);
    TAKE(sample->slice)->pending_count--;
    if (!pipeline->watch || !pipeline->watch(pipeline->watch_context, sample))
        sample_destroy(sample);
}

void pipeline_advance(struct pipeline *pipeline, uint64_t now)
{
    size_t kept = 0;

    vector_for_each(&pipeline->waiting, entry) {
        struct sample *sample = *entry;

        if (!sample->process) {
            sample->process = processes_find(pipeline->lookups->processes, &sample->record);
            sample->deadline = now + SAMPLE_PATIENCE;
            if (waker_of(sample))
                sample->waker->process =
                    processes_find(pipeline->lookups->processes, &sample->waker->record);
        }

        if (!advance_sample(pipeline, sample)) {
            if (now < sample->deadline && kept < WAITING_SAMPLE_LIMIT) {
                pipeline->waiting.items[kept++] = sample;
                continue;
            }
            stop_waiting(pipeline, sample);
        }
        finish_sample(pipeline, sample);
    }
    pipeline->waiting.count = kept;
}

bool pipeline_has_new(const struct pipeline *pipeline)
{
    return pipeline->waiting.count > 0 &&
           !pipeline->waiting.items[pipeline->waiting.count - 1]->process;
}
