#include "daemon/collector/pipeline/recorder.h"

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/process/tenants.h"
#include "daemon/collector/stacks/runtimes/interleave.h"
#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"

uint32_t recorder_add_process_labels(struct profile *profile, uint32_t pid, uint32_t user,
                                     const char *comm)
{
    uint32_t labels = profile_add_number_label(profile, 0, "pid", pid);

    if (user != TENANT_NO_USER)
        labels = profile_add_number_label(profile, labels, PROFILE_OWNER_KEY, user);
    return profile_add_label(profile, labels, "comm", *comm ? comm : "?");
}

/* Its values must stay few, so it is never an id, nor a name that a process gave itself. */
const char *recorder_service_of(const struct stacks *stacks)
{
    return stacks->record.flags & SAMPLE_KERNEL_THREAD ? "kernel" : tenants_name(stacks->process);
}

static struct tenant_labels tenant_of(const struct stacks *stacks)
{
    struct tenant_labels tenant = tenants_labels(stacks->process, stacks->record.task.user);

    tenant.program = recorder_service_of(stacks);
    return tenant;
}

uint32_t recorder_add_service_labels(const struct recorder *recorder, struct profile *profile,
                                     uint32_t labels, const char *program, const char *service,
                                     const struct process_labels *read)
{
    labels = profile_add_label(profile, labels, "exe", program);
    labels = profile_add_label(profile, labels, "service", service);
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

static uint32_t add_own_labels(const struct recorder *recorder, struct profile *profile,
                               const struct stacks *stacks)
{
    const struct sample_record *record = &stacks->record;
    uint32_t labels = recorder_add_process_labels(profile, record->task.pid, record->task.user,
                                                  record->task.comm);

    return recorder_add_service_labels(recorder, profile, labels, stacks->process->program,
                                       recorder_service_of(stacks), stacks->process->labels);
}

static uint32_t add_thread_labels(struct slice *slice, uint32_t labels,
                                  const struct task_identity *task)
{
    struct profile *profile = slice->profile;
    struct recent_thread *recent = &slice->recent_threads[task->tid % RECENT_THREAD_COUNT];

    if (recent->serial == profile->serial && recent->process_labels == labels &&
        recent->tid == task->tid && memcmp(recent->name, task->thread, COMM_SIZE) == 0)
        return recent->labels;

    *recent = (struct recent_thread){profile->serial, labels, task->tid};
    memcpy(recent->name, task->thread, COMM_SIZE);
    if (task->tid)
        labels = profile_add_number_label(profile, labels, "tid", task->tid);
    return recent->labels = profile_add_label(profile, labels, "thread", task->thread);
}

static uint32_t add_labels(const struct recorder *recorder, struct slice *slice,
                           const struct stacks *stacks, enum detail detail)
{
    struct profile *profile = slice->profile;
    const struct task_identity *task = &stacks->record.task;
    struct process *process = stacks->process;

    if (process->recorded.serial != profile->serial || process->recorded.user != task->user ||
        process->recorded.has_program != (process->program != NULL) ||
        memcmp(process->recorded.comm, task->comm, COMM_SIZE) != 0) {
        process->recorded.labels = add_own_labels(recorder, profile, stacks);
        process->recorded.serial = profile->serial;
        process->recorded.user = task->user;
        process->recorded.has_program = process->program;
        memcpy(process->recorded.comm, task->comm, COMM_SIZE);
    }

    uint32_t labels = process->recorded.labels;
    return detail >= DETAIL_NO_THREAD ? labels : add_thread_labels(slice, labels, task);
}

/* With no file, it is the process's perf map. */
static uint32_t add_module(const struct recorder *recorder, struct slice *slice,
                           const struct stacks *stacks, struct mapped_file *mapped)
{
    struct profile *profile = slice->profile;
    uint32_t handle = mapped ? mapped->handle : stacks->process->perf_map;
    struct file *file = files_get(recorder->files, handle);

    /* A new file may soon be written over, and a JIT's addresses go to other code. */
    if (file && (!file->last_sampled || handle == stacks->process->perf_map))
        slice->is_urgent = true;
    if (file)
        file->last_sampled = MAXIMUM(file->last_sampled, stacks->record.time);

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

static uint32_t add_user_frame(const struct recorder *recorder, struct slice *slice,
                               const struct stacks *stacks, uint32_t stack, uint64_t address,
                               struct last_mapping *last)
{
    struct profile *profile = slice->profile;
    const struct mapping *mapping = stacks_mapping_near(stacks, address, last->mapping);

    if (!mapping || (!mapping->file && !stacks->process->perf_map))
        return profile_add_stack(profile, stack,
                                 profile_add_named_frame(profile, FRAME_JIT, NAME_ANONYMOUS_CODE));

    if (mapping != last->mapping)
        last->module = add_module(recorder, slice, stacks, mapping->file);
    last->mapping = mapping;

    struct profile_frame frame = {address, last->module, .kind = FRAME_JIT};
    if (mapping->file)
        frame = (struct profile_frame){address - mapping->bias, last->module, .kind = FRAME_NATIVE};
    return profile_add_to_stack(profile, stack, frame);
}

/* Whether the link from a frame to its caller is to be marked. */
static bool is_link_inferred(const struct stacks *stacks, const struct unwind_frame *frame)
{
    return frame->is_inferred && frame + 1 < stacks->user_frames.items + stacks->user_frames.count;
}

static uint32_t add_runtime_frames(const struct recorder *recorder, const struct stacks *stacks,
                                   const struct mixed_frame *mixed, struct profile *profile,
                                   uint32_t stack)
{
    const struct stepped_frame *stepped = mixed->stepped;
    struct function_call call = {.runtime = mixed->runtime, .time = stacks->record.time};

    if (mixed->managed) {
        call.key = mixed->managed->key;
        call.position = mixed->managed->position;
    } else if (stepped && stepped->address) {
        call.key = stepped_frame_key(stepped, stacks->process->stepper->stepper.mark);
        call.position = stepped->position;
    } else {
        return stack;
    }
    return functions_add_frames(recorder->functions, call, profile, stack);
}

/* Adds the innermost `limit` of them. */
static uint32_t add_user_frames(const struct recorder *recorder, struct slice *slice,
                                const struct stacks *stacks, uint32_t stack, size_t limit)
{
    struct profile *profile = slice->profile;
    struct mixed_stack *mixed = &slice->mixed;
    struct last_mapping last = {0};

    if (stacks->chains.count + stacks->stepped_frames.count > 0 &&
        functions_is_short_of_room(recorder->functions) &&
        functions_is_over_share(recorder->functions, stacks_tenant(stacks)))
        profile_add_overrun(profile, recorder_service_of(stacks),
                            "the names of interpreted functions", CUT_NAMES);

    mixed->count = 0;
    interleave(stacks, mixed);
    for (size_t i = MINIMUM(mixed->count, limit); i-- > 0;) {
        const struct unwind_frame *native = mixed->items[i].native;

        if (native && is_link_inferred(stacks, native))
            stack = profile_add_marker(profile, stack, "[inferred]");

        if (native && !mixed->items[i].stepped)
            stack = add_user_frame(recorder, slice, stacks, stack, native->address, &last);
        else
            stack = add_runtime_frames(recorder, stacks, &mixed->items[i], profile, stack);
    }
    return stack;
}

uint32_t recorder_add_kernel_frames(const struct recorder *recorder, const struct stacks *stacks,
                                    struct profile *profile, uint32_t stack)
{
    size_t count = stacks->kernel_frames.count;

    if (!(stacks->record.flags & SAMPLE_IN_KERNEL) &&
        (stacks->record.flags & SAMPLE_HAS_USER_STACK))
        return stack;
    if (count == 0 || !recorder->kernel->text)
        return profile_add_stack(
            profile, stack, profile_add_named_frame(profile, FRAME_KERNEL, NAME_UNKNOWN_KERNEL));

    while (count-- > 0) {
        /* All are return addresses, but for the instruction that a perf event interrupted. */
        uint64_t address =
            stacks->kernel_frames.items[count] - (count > 0 || stacks->is_from_scheduler);

        stack = profile_add_stack(
            profile, stack,
            kernel_code_add_frame(recorder->kernel, address, stacks->record.time, profile));
    }
    return stack;
}

static void add_stacks_under(const struct recorder *recorder, const struct stacks *const *callers,
                             const struct stacks *stacks, struct slice *slice,
                             struct profile_total *total)
{
    struct profile *profile = slice->profile;
    enum loss_reason loss = stacks_loss(stacks);

    if (!loss && stacks->kernel_frames.count >= MAXIMUM(recorder->kernel_frame_limit, 1U))
        loss = LOSS_KERNEL_TOO_DEEP;
    if (loss)
        total->stack = profile_add_marker(profile, total->stack, loss_marker(loss).text);
    total->loss = total->loss ? total->loss : loss;
    slice->is_urgent |= loss == LOSS_UNWINDER_BUSY;

    for (size_t i = 0; callers && callers[i]; i++)
        total->stack = add_user_frames(recorder, slice, callers[i], total->stack, SIZE_MAX);
    if (callers && callers[0])
        total->stack = profile_add_marker(profile, total->stack, "[inferred]");

    total->stack = add_user_frames(recorder, slice, stacks, total->stack, SIZE_MAX);
    total->stack = recorder_add_kernel_frames(recorder, stacks, profile, total->stack);
}

static void add_inner_frames(const struct recorder *recorder, const struct stacks *stacks,
                             struct slice *slice, struct profile_total *total)
{
    total->loss = LOSS_OVER_SHARE;
    total->stack = profile_add_loss_root(slice->profile, total->loss);
    total->stack = add_user_frames(recorder, slice, stacks, total->stack, BUDGETS_INNER_FRAMES);
    total->stack = recorder_add_kernel_frames(recorder, stacks, slice->profile, total->stack);
}

void recorder_add_stacks(const struct recorder *recorder, const struct stacks *stacks,
                         struct slice *slice, struct profile_total *total)
{
    add_stacks_under(recorder, NULL, stacks, slice, total);
}

static size_t count_user_frames(const struct stacks *const *callers, const struct stacks *stacks)
{
    size_t count = stacks->user_frames.count + stacks_count_runtime_frames(stacks);

    for (size_t i = 0; callers && callers[i]; i++)
        count += callers[i]->user_frames.count + stacks_count_runtime_frames(callers[i]);
    return count;
}

struct profile_total recorder_describe_under(const struct recorder *recorder,
                                             const struct stacks *const *callers,
                                             const struct stacks *stacks, struct slice *slice)
{
    struct profile *profile = slice->profile;
    struct tenant_labels tenant = tenant_of(stacks);
    enum detail detail = ledger_admit(&slice->ledger, profile, &tenant);
    if (detail >= DETAIL_PROGRAM)
        return budgets_add_folded(profile, &tenant, detail);

    struct profile_total total = {.labels = add_labels(recorder, slice, stacks, detail)};
    if (detail == DETAIL_PROCESS || (stacks->record.flags & SAMPLE_UNSEEN)) {
        total.loss = detail == DETAIL_PROCESS ? LOSS_PROFILE_FULL : LOSS_SWITCH_UNSEEN;
        total.stack = profile_add_loss_root(profile, total.loss);
    } else if (stacks->record.flags & SAMPLE_NEW_THREAD) {
        total.stack = profile_add_marker(profile, 0, "[not yet started]");
    } else if (stacks->record.flags & SAMPLE_MADE_UP) {
        total.stack = profile_add_marker(profile, 0, NAME_RESUMING);
    } else if (detail == DETAIL_INNER_FRAMES &&
               count_user_frames(callers, stacks) > BUDGETS_INNER_FRAMES) {
        add_inner_frames(recorder, stacks, slice, &total);
    } else {
        add_stacks_under(recorder, callers, stacks, slice, &total);
    }
    return total;
}

struct profile_total recorder_describe(const struct recorder *recorder, const struct stacks *stacks,
                                       struct slice *slice)
{
    return recorder_describe_under(recorder, NULL, stacks, slice);
}
