#include "daemon/collector/sources/waits/causes.h"

#include "bpf/sampler.skel.h"
#include "daemon/collector/stacks/runtimes/attachments.h"

static const struct process_stepper *surveyed_stepper(const struct process *process)
{
    return process->stepper && process->stepper->survey == SURVEY_DONE ? process->stepper : NULL;
}

static struct watch describe_watch(const struct stacks *stacks)
{
    const struct process_stepper *stepper = surveyed_stepper(stacks->process);
    struct watch watch = {0};

    vector_for_each(&stacks->process->runtimes, own) {
        const struct runtime_facts *facts = &own->attachment.facts;

        if (facts->is_walkable && runtimes[facts->runtime]->watch)
            runtimes[facts->runtime]->watch(facts, attachments_describe(stacks, own).detail,
                                            &watch.runtime);
    }
    if (stepper && runtimes[stepper->facts.runtime]->watch)
        runtimes[stepper->facts.runtime]->watch(&stepper->facts, stepper->stepper.detail,
                                                &watch.runtime);
    return watch;
}

void causes_teach_bpf(const struct source_parts *parts, const struct stacks *stacks)
{
    const struct task_identity *task = &stacks->record.task;
    struct process *process = stacks->process;
    if (process->runtimes.count == 0 && !process->stepper)
        return;

    struct watch watch = describe_watch(stacks);

    watch.parts = (watch.runtime.shared_lock.memory.end ? WATCH_SHARED_LOCK : 0) |
                  (watch.runtime.queued_lock.thread_link ? WATCH_QUEUED_LOCK : 0) |
                  (watch.runtime.collector.count ? WATCH_COLLECTOR : 0) |
                  (watch.runtime.queued_lock.native_self ? WATCH_PARKING : 0);

    /* A wait that began after the last lesson, and found no watch, shows that it has been evicted.
     */
    const struct wait_span *wait = &stacks->record.wait;
    bool is_evicted = (wait->signs & SIGN_FUTEX) && wait->signs < SIGN_WATCHED &&
                      wait->id / SECOND > process->watched_in;
    if (!watch.parts || (watch.parts == process->watched_parts && !is_evicted))
        return;

    struct kernel_map map = kernel_map_of(parts->bpf->maps.watches);

    watch.key = watch_key(task->pid, task->stamp.start_time, task->stamp.exec_count);
    kernel_map_set(&map, &watch.key, &watch);
    parts->controls->watch_count++;
    process->watched_parts = (uint8_t)watch.parts;
    process->watched_in = (uint32_t)(clock_now() / SECOND);
}

/* The innermost frame that says anything decides, but whatever a page fault waits for is its own.
 */
static enum wait_cause find_in_kernel(struct kernel_code *code, const struct stacks *stacks)
{
    enum wait_cause cause = CAUSE_OTHER;

    vector_for_each(&stacks->kernel_frames, address) {
        enum wait_cause own = kernel_code_cause(code, *address - 1, stacks->record.time);

        if (cause == CAUSE_OTHER || own == CAUSE_PAGE_FAULT)
            cause = own;
    }

    /* io_uring counts any wait for a completion as I/O. */
    if (stacks->record.wait.state == WAIT_IO && cause != CAUSE_PAGE_FAULT && cause != CAUSE_POLL)
        return CAUSE_DISK;
    if (stacks->record.wait.signs & SIGN_EMPTY_POLL)
        return CAUSE_TIMER;
    return cause == CAUSE_OTHER && (stacks->record.wait.signs & SIGN_FUTEX) ? CAUSE_LOCK : cause;
}

static bool is_for_interpreter_lock(const struct stacks *stacks)
{
    const struct wait_span *wait = &stacks->record.wait;

    if (wait->signs & SIGN_LOCK)
        return true;
    if (!(wait->signs & SIGN_FUTEX) || (wait->signs & SIGN_MADE_READY) ||
        stacks->process->runtimes.count == 0)
        return false;

    /* This covers the waits from before BPF had a watch. */
    struct watch watch = describe_watch(stacks);
    return code_range_holds(&watch.runtime.shared_lock.memory, wait->futex);
}

static bool is_for_collector(const struct stacks *stacks)
{
    const struct process_stepper *stepper = surveyed_stepper(stacks->process);
    const struct runtime *runtime = stepper ? runtimes[stepper->facts.runtime] : NULL;
    bool has_collected = stacks->record.wait.signs & SIGN_COLLECTION;
    if (!runtime || !runtime->awaits_collector)
        return false;

    /* What lies beyond the runtime's own frames only called the code that is waiting. */
    vector_for_each(&stacks->user_frames, frame) {
        if (frame->is_stepped)
            break;
        if (runtime->awaits_collector(&stepper->facts, frame->address - stepper->bias,
                                      has_collected))
            return true;
    }
    return false;
}

static const char *innermost_managed_name(const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];

        if (frame->kind == FRAME_MANAGED)
            return profile_frame_name(profile, frame);
    }
    return NULL;
}

static enum wait_cause find_known_wait(const char *function)
{
    for (size_t id = RUNTIME_NONE + 1; function && id < RUNTIME_COUNT; id++) {
        for (const struct known_wait *wait = runtimes[id]->known_waits; wait && wait->function;
             wait++) {
            if (strcmp(wait->function, function) == 0)
                return wait->cause;
        }
    }
    return CAUSE_OTHER;
}

enum wait_cause causes_find(const struct source_parts *parts, const struct stacks *stacks,
                            const struct profile *profile, uint32_t stack)
{
    if (stacks->record.wait.state == WAIT_STOLEN)
        return CAUSE_STOLEN;
    if (stacks->record.wait.signs & SIGN_PREEMPTED)
        return CAUSE_OTHER;
    if (is_for_interpreter_lock(stacks))
        return CAUSE_GIL;

    enum wait_cause cause = find_in_kernel(parts->recorder->kernel, stacks);
    if (cause != CAUSE_LOCK && cause != CAUSE_POLL)
        return cause;
    if (is_for_collector(stacks))
        return CAUSE_GC;

    /* A thread that is woken from a runtime's own lock or queue may be handed its global lock too.
     */
    enum wait_cause known = find_known_wait(innermost_managed_name(profile, stack));
    if ((stacks->record.wait.signs & SIGN_HANDED_LOCK) && known != CAUSE_LOCK &&
        known != CAUSE_CHANNEL)
        return CAUSE_GIL;
    return known == CAUSE_OTHER ? cause : known;
}
