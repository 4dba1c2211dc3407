#include "daemon/collector/pipeline/recorder.h"

#include "daemon/collector/process/command_names.h"
#include "daemon/collector/stacks/interleave.h"
#include "lib/ipc/collector_messages.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"
#include "lib/profile/owner.h"

uint32_t recorder_add_process_labels(struct profile *profile, uint32_t pid, uint32_t user,
                                     const char *comm)
{
    uint32_t labels = profile_add_number_label(profile, 0, "pid", pid);

    if (user != RECORDER_NO_USER)
        labels = profile_add_number_label(profile, labels, PROFILE_OWNER_KEY, user);
    return profile_add_label(profile, labels, "comm", *comm ? comm : "?");
}

/* Its values must stay few, so it is never an id, nor a name that a process gave itself. */
const char *recorder_service_of(const struct sample *sample)
{
    const struct process *process = sample->process;

    if (sample->record.flags & SAMPLE_KERNEL_THREAD)
        return "kernel";
    if (process->labels && process->labels->cgroup.service)
        return process->labels->cgroup.service;
    return command_names_get(process) ?: "unknown";
}

static uint32_t add_own_labels(const struct recorder *recorder, struct profile *profile,
                               const struct sample *sample)
{
    const struct sample_record *record = &sample->record;
    const struct process_labels *read = sample->process->labels;
    uint32_t labels = recorder_add_process_labels(profile, record->task.pid, record->task.user,
                                                  record->task.comm);

    labels = profile_add_label(profile, labels, "exe", sample->process->program);
    labels = profile_add_label(profile, labels, "service", recorder_service_of(sample));
    if (read) {
        labels = profile_add_label(profile, labels, "cgroup", read->cgroup.cgroup);
        labels = profile_add_label(profile, labels, "container_id", read->cgroup.container_id);
        labels = profile_add_label(profile, labels, "pod_uid", read->cgroup.pod_uid);
    }
    for (size_t i = 0; read && i < recorder->request->variable_count; i++)
        labels = profile_add_label(profile, labels, recorder->request->variable_keys[i],
                                   read->variables[i]);
    return labels;
}

static uint32_t add_labels(const struct recorder *recorder, struct profile *profile,
                           const struct sample *sample)
{
    const struct task_identity *task = &sample->record.task;
    struct process *process = sample->process;

    if (process->recorded.serial != profile->serial || process->recorded.user != task->user ||
        process->recorded.has_program != (process->program != NULL) ||
        memcmp(process->recorded.comm, task->comm, COMM_SIZE) != 0) {
        process->recorded.labels = add_own_labels(recorder, profile, sample);
        process->recorded.serial = profile->serial;
        process->recorded.user = task->user;
        process->recorded.has_program = process->program;
        memcpy(process->recorded.comm, task->comm, COMM_SIZE);
    }

    uint32_t labels = process->recorded.labels;
    if (task->tid)
        labels = profile_add_number_label(profile, labels, "tid", task->tid);
    return profile_add_label(profile, labels, "thread", task->thread);
}

/* With no file, it is the process's perf map. */
static uint32_t add_module(const struct recorder *recorder, struct profile *profile,
                           const struct sample *sample, struct mapped_file *mapped)
{
    uint32_t handle = mapped ? mapped->handle : sample->process->perf_map;
    struct file *file = files_get(recorder->files, handle);

    /* A new file may soon be written over, and a JIT's addresses go to other code. */
    if (file && sample->slice && (!file->last_sampled || handle == sample->process->perf_map))
        sample->slice->is_urgent = true;
    if (file)
        file->last_sampled = MAXIMUM(file->last_sampled, sample->record.time);

    if (mapped && mapped->serial == profile->serial &&
        profile->modules.items[mapped->module].file == handle)
        return mapped->module;

    uint32_t path = profile_add_string(profile, mapped ? mapped->path : PROFILE_JIT_MODULE);
    uint32_t module = profile_add_module(profile, (struct profile_module){path, .file = handle});
    if (mapped) {
        mapped->serial = profile->serial;
        mapped->module = module;
    }
    return module;
}

/* The mapping of the last native frame, which the next is often in too, and its module. */
struct last_mapping {
    const struct mapping *mapping;
    uint32_t module;
};

static uint32_t add_user_frame(const struct recorder *recorder, struct profile *profile,
                               const struct sample *sample, uint64_t address,
                               struct last_mapping *last)
{
    const struct mapping *mapping = sample_mapping_near(sample, address, last->mapping);

    if (!mapping || (!mapping->file && !sample->process->perf_map))
        return profile_add_named_frame(profile, FRAME_JIT, NAME_ANONYMOUS_CODE);

    if (mapping != last->mapping)
        last->module = add_module(recorder, profile, sample, mapping->file);
    last->mapping = mapping;

    struct profile_frame frame = {address, last->module, .kind = FRAME_JIT};
    if (mapping->file)
        frame = (struct profile_frame){address - mapping->bias, last->module, .kind = FRAME_NATIVE};
    return profile_add_frame(profile, frame);
}

uint32_t recorder_add_marker(struct profile *profile, uint32_t stack, const char *text)
{
    return profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_MARKER, text));
}

/* Whether the link from a frame to its caller is to be marked. */
static bool is_link_inferred(const struct sample *sample, const struct unwind_frame *frame)
{
    return frame->is_inferred && frame + 1 < sample->user_frames.items + sample->user_frames.count;
}

static uint32_t add_user_frames(const struct recorder *recorder, struct profile *profile,
                                const struct sample *sample, uint32_t stack)
{
    AUTO_VECTOR struct mixed_stack mixed = {0};
    struct last_mapping last = {0};

    interleave(sample, &mixed);
    for (size_t i = mixed.count; i-- > 0;) {
        const struct unwind_frame *native = mixed.items[i].native;
        uint32_t frame;

        if (native && is_link_inferred(sample, native))
            stack = recorder_add_marker(profile, stack, "[inferred]");

        if (native)
            frame = add_user_frame(recorder, profile, sample, native->address, &last);
        else
            frame = python_codes_add_frame(recorder->python_codes, mixed.items[i].python,
                                           sample->record.time, profile);
        if (frame)
            stack = profile_add_stack(profile, stack, frame);
    }
    return stack;
}

static uint32_t add_waiter_frames(const struct recorder *recorder, struct profile *profile,
                                  const struct sample *sample, uint32_t stack)
{
    size_t left = sample->waiter_frames.count;

    if (left > 0 && sample->waker && !sample_loss(sample->waker)) {
        stack = add_user_frames(recorder, profile, sample->waker, stack);
        left -= sample->waker->python_frames.count;
    }

    for (size_t i = left; i-- > 0;) {
        uint32_t frame = python_codes_add_frame(
            recorder->python_codes, &sample->waiter_frames.items[i], sample->record.time, profile);
        if (frame)
            stack = profile_add_stack(profile, stack, frame);
    }
    return sample->waiter_frames.count > 0 ? recorder_add_marker(profile, stack, "[inferred]")
                                           : stack;
}

static uint32_t add_kernel_frames(const struct recorder *recorder, struct profile *profile,
                                  const struct sample *sample, uint32_t stack)
{
    size_t count = sample->kernel_frames.count;
    bool is_from_scheduler =
        (sample->record.source == SOURCE_WAIT && sample->record.wait.state != WAIT_STOLEN) ||
        sample->record.source == SOURCE_WAKER;

    if (!(sample->record.flags & SAMPLE_IN_KERNEL) &&
        (sample->record.flags & SAMPLE_HAS_USER_STACK))
        return stack;
    if (count == 0 || !recorder->kernel->text)
        return profile_add_stack(
            profile, stack, profile_add_named_frame(profile, FRAME_KERNEL, NAME_UNKNOWN_KERNEL));

    while (count-- > 0) {
        /* All are return addresses, but for the instruction that a perf event interrupted. */
        uint64_t address = sample->kernel_frames.items[count] - (count > 0 || is_from_scheduler);

        stack = profile_add_stack(
            profile, stack,
            kernel_code_add_frame(recorder->kernel, address, sample->record.time, profile));
    }
    return stack;
}

/* Adds the sample's frames on top of the total's stack, after a marker if some are missing. */
static void add_stack(const struct recorder *recorder, struct profile *profile,
                      const struct sample *sample, struct profile_total *total)
{
    enum loss_reason loss = sample_loss(sample);

    if (!loss && sample->kernel_frames.count >= MAXIMUM(recorder->kernel_frame_limit, 1U))
        loss = LOSS_KERNEL_TOO_DEEP;
    if (loss)
        total->stack = recorder_add_marker(profile, total->stack, loss_marker(loss).text);

    if (loss == LOSS_UNWINDER_BUSY && sample->slice)
        sample->slice->is_urgent = true;

    total->loss = total->loss ? total->loss : loss;
    total->stack = add_waiter_frames(recorder, profile, sample, total->stack);
    total->stack = add_user_frames(recorder, profile, sample, total->stack);
    total->stack = add_kernel_frames(recorder, profile, sample, total->stack);
}

struct profile_total recorder_describe(const struct recorder *recorder, const struct sample *sample,
                                       struct profile *profile)
{
    struct profile_total total = {.labels = add_labels(recorder, profile, sample)};

    if (profile_is_full(profile) || (sample->record.flags & SAMPLE_UNSEEN)) {
        total.loss = profile_is_full(profile) ? LOSS_PROFILE_FULL : LOSS_SWITCH_UNSEEN;
        total.stack = profile_add_loss_root(profile, total.loss);
    } else if (sample->record.flags & SAMPLE_NEW_THREAD) {
        total.stack = recorder_add_marker(profile, 0, "[not yet started]");
    } else if (sample->record.flags & SAMPLE_MADE_UP) {
        total.stack = recorder_add_marker(profile, 0, NAME_RESUMING);
    } else {
        add_stack(recorder, profile, sample, &total);
    }
    return total;
}

void recorder_describe_waker(const struct recorder *recorder, const struct sample *sample,
                             struct profile *profile, struct profile_total *total)
{
    const struct sample *waker = sample->waker;
    if (total->loss && loss_class(total->loss) == LOSS_CLASS_LOST)
        return;

    total->stack = recorder_add_marker(profile, total->stack, PROFILE_WOKEN_BY);
    if (!waker) {
        total->stack =
            recorder_add_marker(profile, total->stack, loss_marker(LOSS_WAKER_UNKNOWN).text);
        total->loss = total->loss ? total->loss : LOSS_WAKER_UNKNOWN;
    } else if (waker->process) {
        AUTO_FREE char *name = memory_format("[thread %s]", waker->record.task.thread);

        if (waker->record.task.user != sample->record.task.user)
            total->labels =
                profile_add_label(profile, total->labels, PROFILE_WAKER_KEY, PROFILE_OTHER_USER);
        total->stack = recorder_add_marker(profile, total->stack, name);
        add_stack(recorder, profile, waker, total);
    } else if (waker->is_interrupt) {
        total->stack = add_kernel_frames(recorder, profile, waker,
                                         recorder_add_marker(profile, total->stack, "[interrupt]"));
    } else {
        total->stack = recorder_add_marker(profile, total->stack, PROFILE_OUTSIDE);
    }
}
