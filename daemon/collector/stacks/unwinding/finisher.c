#include "daemon/collector/stacks/unwinding/finisher.h"

#include "daemon/collector/process/lookups/labels.h"
#include "daemon/collector/process/lookups/memories.h"
#include "daemon/collector/process/lookups/perf_maps.h"
#include "daemon/collector/process/lookups/suspected_copies.h"
#include "daemon/collector/stacks/runtimes/chains.h"
#include "daemon/collector/stacks/runtimes/steppers.h"
#include "daemon/collector/stacks/unwinding/code_job.h"
#include "daemon/collector/stacks/unwinding/extra_copies.h"
#include "daemon/collector/stacks/unwinding/fiber_start.h"
#include "daemon/collector/stacks/unwinding/stopped_thread.h"

/* Each job ends at a file that was not yet open, so this bounds the new files in one stack. */
#define JOBS_PER_SAMPLE 64

/* A process with no more mappings than this has them all opened at once, in case it is brief. */
#define EAGER_MAPPING_LIMIT 16

/* Lets BPF walk through this mapping from now on. */
static void teach_bpf(struct finisher *finisher, struct stacks *stacks,
                      const struct mapping *mapping)
{
    const struct file *file = lookups_open_file(finisher->lookups, mapping);

    attachments_enter(finisher->attachments, stacks, mapping, file);
    steppers_meet(finisher->attachments, stacks->process, mapping, file);
    if (stacks->process->until == FOREVER)
        walk_view_add(&stacks->process->view, &finisher->processes->tables,
                      lookups_describe(finisher->lookups, stacks->process, mapping), mapping);
}

/* Has the file opened that the names for a mapping will come from. */
static bool need_names(struct finisher *finisher, const struct stacks *stacks,
                       const struct mapping *mapping, uint64_t address)
{
    if (!suspected_copies_need(finisher->lookups, stacks->process, &stacks->record, mapping,
                               address))
        return false;
    if (!mapping->file)
        return perf_maps_need(finisher->lookups, stacks->process, &stacks->record);
    return lookups_need_file(finisher->lookups, stacks->process, &stacks->record, mapping, address);
}

/* Returns false if the sample has to wait for a file, which it does only if `may_wait`. */
static bool check_frames(struct finisher *finisher, struct stacks *stacks, bool may_wait)
{
    const struct mapping *previous = NULL;
    const struct mapping *named = NULL;

    if (stacks->work.shed_at != stacks->process->shed_at)
        stacks->work.checked_count = 0;
    stacks->work.shed_at = stacks->process->shed_at;

    for (size_t i = stacks->work.checked_count; i < stacks->user_frames.count; i++) {
        uint64_t address = stacks->user_frames.items[i].address;
        bool is_from_bpf = i < stacks->record.user_frame_count;

        /* Neither its caller nor its name has come from a mapping, and BPF has that mapping. */
        if (is_from_bpf && stacks->user_frames.items[i].is_stepped) {
            stacks->work.checked_count = i + 1;
            continue;
        }

        const struct mapping *mapping = stacks_mapping_near(stacks, address, previous);
        if (!mapping) {
            stacks_truncate(stacks, i, LOSS_UNKNOWN_MAPPING);
            break;
        }
        if (mapping != named && !stacks->user_frames.items[i].is_stepped) {
            if (!need_names(finisher, stacks, mapping, address) && may_wait)
                return false;
            named = mapping;
            previous = NULL;
        }
        if (mapping != previous)
            teach_bpf(finisher, stacks, mapping);
        if (is_from_bpf && !mapping->file &&
            walk_view_was_outgrown(&stacks->process->view, &stacks->record))
            stacks->user_frames.items[i].is_inferred = true;
        if (is_from_bpf &&
            !walk_view_was_right(&stacks->process->view, &stacks->record, address, mapping))
            stacks_truncate(stacks, i + 1, LOSS_MAPPING_CHANGED);

        previous = mapping;
        stacks->work.checked_count = i + 1;
    }
    return true;
}

/* So it is at a process's first sample, or if a source has given frames of one that is not known.
 */
static bool is_runtime_in_doubt(const struct stacks *stacks)
{
    if (stacks->origin != STACKS_GIVEN)
        return stacks->record.generation == 0;

    vector_for_each(&stacks->chains, chain) {
        if (!chains_find_runtime(stacks, chain))
            return true;
    }
    return stacks->seeks_runtimes;
}

/* Then all of a small process's files are opened, and any that may hold a runtime. */
static bool open_first_files(struct finisher *finisher, struct stacks *stacks)
{
    const struct mapping_list *mappings = &stacks->process->space->current;
    const struct mapped_file *last = NULL;
    size_t file_count = 0;
    bool is_ready = true;

    if (stacks->work.has_first_files || !is_runtime_in_doubt(stacks))
        return true;

    vector_for_each(mappings, mapping) {
        if (mapping->since > stacks->record.time ||
            (mappings->count > EAGER_MAPPING_LIMIT &&
             !attachments_is_likely(stacks->process, mapping)))
            continue;

        /* A process may map its program thousands of times. */
        file_count += mapping->file != last;
        last = mapping->file;
        if (file_count > EAGER_MAPPING_LIMIT)
            break;
        is_ready &= lookups_need_file(finisher->lookups, stacks->process, &stacks->record, mapping,
                                      mapping->begin);
    }
    return stacks->work.has_first_files = is_ready;
}

/* The native walk may never get as far as the runtime, so it is also sought among the mappings. */
static void seek_runtime(struct finisher *finisher, struct stacks *stacks)
{
    if (!is_runtime_in_doubt(stacks) || !(stacks->record.flags & SAMPLE_HAS_USER_STACK))
        return;

    vector_for_each(&stacks->process->space->current, mapping)
        attachments_notice(finisher->attachments, stacks, mapping,
                           lookups_open_file(finisher->lookups, mapping));
}

/* Files are recognised in the course of a walk, so stacks that need none ask for that alone. */
static bool need_recognition(struct finisher *finisher, struct stacks *stacks)
{
    if (stacks->work.job_count > 0 || !is_runtime_in_doubt(stacks))
        return true;
    if (!open_first_files(finisher, stacks))
        return false;

    vector_for_each(&stacks->process->space->current, mapping) {
        const struct file *file = lookups_open_file(finisher->lookups, mapping);

        if (file && !file->is_recognised && !unwinder_shuns(finisher->unwinder, file)) {
            unwinder_submit(finisher->unwinder, stacks);
            return false;
        }
    }
    return true;
}

/* A walk must not pass through a runtime's code before its stepper is known. */
static bool seek_stepper(struct finisher *finisher, struct stacks *stacks)
{
    struct process *process = stacks->process;
    const struct mapped_file *last = NULL;

    if (process->stepper || stacks->work.sought_stepper_at == stacks->work.job_count + 1)
        return true;

    vector_for_each(&process->space->current, mapping) {
        if (mapping->file == last || mapping->since > stacks->record.time ||
            !attachments_is_likely(process, mapping))
            continue;

        const struct file *file = files_get(finisher->lookups->files, mapping->file->handle);
        last = mapping->file;
        if (!(file && file->is_recognised) &&
            !lookups_need_file(finisher->lookups, process, &stacks->record, mapping,
                               mapping->begin))
            return false;
        steppers_meet(finisher->attachments, process, mapping,
                      files_get(finisher->lookups->files, mapping->file->handle));
    }
    stacks->work.sought_stepper_at = stacks->work.job_count + 1;
    return true;
}

static bool need_stepper(struct finisher *finisher, struct stacks *stacks)
{
    return seek_stepper(finisher, stacks) &&
           (!steppers_find(stacks->process) ||
            memories_need(finisher->lookups, stacks->process, &stacks->record));
}

/* Has the unwinder read the names of the stepped frames' code. */
static bool need_descriptions(struct finisher *finisher, struct stacks *stacks)
{
    stacks->work.is_queued_for_names = false;
    if (stacks->work.job_count >= JOBS_PER_SAMPLE ||
        !code_job_is_needed(finisher->functions, stacks))
        return true;
    if (!memories_need(finisher->lookups, stacks->process, &stacks->record))
        return false;
    if (memories_find(finisher->lookups, stacks->process) < 0)
        return true;

    unwinder_submit_code(finisher->unwinder, stacks);
    stacks->work.is_queued_for_names = !stacks->work.job;
    return false;
}

void finisher_hurry_names(struct finisher *finisher, struct stacks *stacks)
{
    if (stacks->work.is_queued_for_names)
        need_descriptions(finisher, stacks);
}

/* Why the inspector cannot take the walk on from this mapping, or LOSS_NONE. */
static enum loss_reason find_obstacle(struct finisher *finisher, const struct stacks *stacks,
                                      const struct mapping *mapping, uint64_t address)
{
    const struct file *file = lookups_open_file(finisher->lookups, mapping);

    if (stacks->record.flags & SAMPLE_32_BIT)
        return LOSS_COMPAT_PROGRAM;
    if (mapping->file && !file)
        return LOSS_FILE_UNAVAILABLE;

    if (file && unwinder_shuns(finisher->unwinder, file)) {
        struct chunk_key key = {file->handle, (uint32_t)((address - mapping->bias) >> CHUNK_SHIFT)};

        rule_pool_add_dead_end(finisher->pool, key);
        return LOSS_BAD_UNWIND_INFO;
    }
    return stacks->work.copy.count == 0 || stacks->work.job_count >= JOBS_PER_SAMPLE
               ? LOSS_UNWINDER_BUSY
               : LOSS_NONE;
}

/* Returns whether the walk is over. */
static bool resume_walk(struct finisher *finisher, struct stacks *stacks)
{
    const struct unwind_state *state = &stacks->record.state;
    uint64_t address = unwind_state_address(state);
    const struct mapping *mapping = stacks_mapping(stacks, address);

    if (fiber_start_is_reached(stacks)) {
        stacks->record.status = UNWIND_WHOLE;
        return true;
    }
    if (!mapping) {
        /* A bad return address is no reason to read the mappings again, but the leaf is. */
        if (stacks->user_frames.count == 0 &&
            !lookups_need_fresh_mappings(finisher->lookups, stacks->process, &stacks->record))
            return false;
        stacks_abandon(stacks,
                       state->flags & UNWIND_GUESSED ? LOSS_NO_UNWIND_INFO : LOSS_UNKNOWN_MAPPING);
        return true;
    }

    bool has_file =
        suspected_copies_need(finisher->lookups, stacks->process, &stacks->record, mapping,
                              address) &&
        lookups_need_file(finisher->lookups, stacks->process, &stacks->record, mapping, address);
    if (!open_first_files(finisher, stacks) || !has_file || !need_stepper(finisher, stacks))
        return false;
    teach_bpf(finisher, stacks, mapping);

    /* The walk may need the hints of an interpreter's JIT before it gets to the interpreter. */
    if (stacks->work.job_count == 0 && stacks->process->runtimes.count == 0)
        seek_runtime(finisher, stacks);

    enum loss_reason obstacle = find_obstacle(finisher, stacks, mapping, address);
    bool asks_for_code = stacks->work.job_count > 0 && stacks->record.status == UNWIND_NEED_RULE;
    if (obstacle)
        stacks_abandon(stacks, obstacle);
    else if (!asks_for_code || extra_copies_need_code(finisher->workers, stacks))
        unwinder_submit(finisher->unwinder, stacks);
    return obstacle != LOSS_NONE;
}

bool finisher_advance(struct finisher *finisher, struct stacks *stacks)
{
    /* A large process takes many jobs, and its next samples should not wait for them all. */
    if (!stacks->work.job && stacks->work.job_count == 1 && !stacks->work.has_sought_runtime) {
        stacks->work.has_sought_runtime = true;
        seek_runtime(finisher, stacks);
    }
    if (stacks->work.job ||
        !lookups_need_process(finisher->lookups, stacks->process, &stacks->record) ||
        (stacks->origin == STACKS_OF_STOPPED_THREAD &&
         !stopped_thread_need_stack(finisher->workers, stacks)) ||
        !check_frames(finisher, stacks, true))
        return false;
    if (unwind_can_resume(stacks->record.status) && !resume_walk(finisher, stacks))
        return false;
    if (!check_frames(finisher, stacks, true) ||
        !extra_copies_need_stack(finisher->workers, stacks) || !need_descriptions(finisher, stacks))
        return false;

    if (stacks->origin == STACKS_GIVEN && !need_recognition(finisher, stacks))
        return false;
    if (stacks->origin == STACKS_OF_STOPPED_THREAD) {
        seek_runtime(finisher, stacks);
        if (!stopped_thread_need_runtime(finisher->workers, finisher->functions, stacks))
            return false;
    }
    return stacks->chains.count == 0 ||
           functions_is_decoded(finisher->functions, &stacks->work.awaited_functions);
}

bool finisher_need_survey(struct finisher *finisher, struct stacks *stacks)
{
    if (stacks->work.job ||
        !lookups_need_process(finisher->lookups, stacks->process, &stacks->record) ||
        !need_stepper(finisher, stacks))
        return false;

    /* One job recognises the runtime's file, and the next surveys the process. */
    const struct process_stepper *own = stacks->process->stepper;
    if (stacks->work.job_count >= (own ? 2 : 1) || (own && own->survey != SURVEY_TOO_EARLY))
        return true;

    unwinder_submit(finisher->unwinder, stacks);
    return false;
}

bool finisher_need_labels(struct finisher *finisher, struct stacks *stacks)
{
    return labels_need(finisher->lookups, stacks->process, &stacks->record);
}

enum loss_reason finisher_explain_delay(const struct finisher *finisher,
                                        const struct stacks *stacks)
{
    const struct mapping *mapping =
        stacks_mapping(stacks, unwind_state_address(&stacks->record.state));

    if (inspector_client_is_over_share(&finisher->unwinder->client, stacks_tenant(stacks)))
        return LOSS_OVER_SHARE;
    if (!mapping && stacks->process->is_being_inspected)
        return LOSS_UNKNOWN_MAPPING;
    if (mapping && mapping->file && mapping->file->is_opening)
        return LOSS_FILE_UNAVAILABLE;
    return LOSS_UNWINDER_BUSY;
}

void finisher_give_up(struct finisher *finisher, struct stacks *stacks, enum loss_reason reason)
{
    unwinder_cancel(finisher->unwinder, stacks);
    stopped_thread_cancel(stacks);
    extra_copies_cancel(stacks);
    check_frames(finisher, stacks, false);
    if (unwind_can_resume(stacks->record.status))
        stacks_abandon(stacks, reason);
}

void finisher_conclude(struct finisher *finisher, struct stacks *stacks)
{
    struct process *process = stacks->process;

    seek_runtime(finisher, stacks);
    steppers_check(finisher->incidents, stacks);
    attachments_check(finisher->attachments, stacks);

    stacks_drop_copies(stacks);
    walk_view_renew(&process->view, &stacks->record);
    if (walk_tables_publish(&finisher->processes->tables, process->pid, process->stamp,
                            &process->view, process->space, process_loop_hints(process)))
        finisher->incidents->counts[LOSS_PROCESS_TABLE_FULL]++;
}
