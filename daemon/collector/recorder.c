#include "daemon/collector/recorder.h"

#include "daemon/collector/interleave.h"
#include "lib/base/text.h"
#include "lib/ipc/collector_messages.h"
#include "lib/ipc/inspector_messages.h"
#include "lib/profile/builder.h"

static uint32_t add_process_labels(struct profile *profile, uint32_t pid, const char *comm)
{
    uint32_t labels = profile_add_number_label(profile, 0, "pid", pid);

    return profile_add_label(profile, labels, "comm", *comm ? comm : "?");
}

/* Its values must stay few, so it is never an id, nor a name that a process gave itself. */
static const char *service_of(const struct sample *sample)
{
    const struct process *process = sample->process;

    if (sample->record.flags & SAMPLE_KERNEL_THREAD)
        return "kernel";
    if (process->labels && process->labels->cgroup.service)
        return process->labels->cgroup.service;
    return process->program ? text_base_name(process->program) : "unknown";
}

static uint32_t add_labels(const struct recorder *recorder, const struct sample *sample)
{
    struct profile *profile = sample->slice->profile;
    const struct sample_record *record = &sample->record;
    const struct process_labels *read = sample->process->labels;
    uint32_t labels = add_process_labels(profile, record->pid, record->comm);

    labels = profile_add_label(profile, labels, "exe", sample->process->program);
    labels = profile_add_label(profile, labels, "service", service_of(sample));
    if (read) {
        labels = profile_add_label(profile, labels, "cgroup", read->cgroup.cgroup);
        labels = profile_add_label(profile, labels, "container_id", read->cgroup.container_id);
        labels = profile_add_label(profile, labels, "pod_uid", read->cgroup.pod_uid);
    }
    for (size_t i = 0; read && i < recorder->request->variable_count; i++)
        labels = profile_add_label(profile, labels, recorder->request->variable_keys[i],
                                   read->variables[i]);

    labels = profile_add_number_label(profile, labels, "tid", record->tid);
    return profile_add_label(profile, labels, "thread", record->thread);
}

static uint32_t add_module(const struct recorder *recorder, const struct sample *sample,
                           const char *path, uint32_t handle)
{
    struct profile *profile = sample->slice->profile;
    struct file *file = files_get(recorder->files, handle);

    if (file)
        file->last_sampled = MAXIMUM(file->last_sampled, sample->record.time);
    return profile_add_module(
        profile, (struct profile_module){profile_add_string(profile, path), .file = handle});
}

static uint32_t add_user_frame(const struct recorder *recorder, const struct sample *sample,
                               const struct mapping *mapping, uint64_t address)
{
    struct profile *profile = sample->slice->profile;
    struct profile_frame frame = {address, .kind = FRAME_JIT};

    if (mapping && mapping->file) {
        frame = (struct profile_frame){address - mapping->bias, .kind = FRAME_NATIVE};
        frame.module = add_module(recorder, sample, mapping->file->path, mapping->file->handle);
    } else if (mapping && sample->process->perf_map) {
        frame.module = add_module(recorder, sample, PROFILE_JIT_MODULE, sample->process->perf_map);
    } else {
        return profile_add_named_frame(profile, FRAME_JIT, NAME_ANONYMOUS_CODE);
    }
    return profile_add_frame(profile, frame);
}

static bool is_anonymous(const struct sample *sample, size_t index)
{
    const struct mapping *mapping =
        sample_mapping(sample, sample->user_frames.items[index].address);

    return mapping && !mapping->file;
}

/* Whether the link from a frame to its caller is to be marked. */
static bool is_link_inferred(const struct sample *sample, size_t index)
{
    if (index + 1 == sample->user_frames.count)
        return false;

    /* Only a leaf's code is checked for a frame pointer. A runtime that writes a perf map keeps
     * them. */
    return sample->user_frames.items[index].is_inferred ||
           (index > 0 && !sample->process->perf_map && is_anonymous(sample, index) &&
            !is_anonymous(sample, index + 1));
}

static uint32_t add_user_frames(const struct recorder *recorder, const struct sample *sample,
                                uint32_t stack)
{
    struct profile *profile = sample->slice->profile;
    AUTO_VECTOR struct mixed_stack mixed = {0};

    interleave(sample, &mixed);
    for (size_t i = mixed.count; i-- > 0;) {
        const struct unwind_frame *native = mixed.items[i].native;
        uint32_t frame;

        if (native && is_link_inferred(sample, (size_t)(native - sample->user_frames.items)))
            stack = profile_add_stack(profile, stack,
                                      profile_add_named_frame(profile, FRAME_MARKER, "[inferred]"));

        if (native)
            frame = add_user_frame(recorder, sample, sample_mapping(sample, native->address),
                                   native->address);
        else
            frame = python_codes_add_frame(recorder->python_codes, mixed.items[i].python,
                                           sample->record.time, profile);
        if (frame)
            stack = profile_add_stack(profile, stack, frame);
    }
    return stack;
}

static uint32_t add_kernel_frames(const struct recorder *recorder, const struct sample *sample,
                                  uint32_t stack)
{
    struct profile *profile = sample->slice->profile;
    size_t count = sample->kernel_frames.count;

    if (!(sample->record.flags & SAMPLE_IN_KERNEL) &&
        (sample->record.flags & SAMPLE_HAS_USER_STACK))
        return stack;
    if (count == 0 || !recorder->has_kernel_symbols)
        return profile_add_stack(
            profile, stack, profile_add_named_frame(profile, FRAME_KERNEL, NAME_UNKNOWN_KERNEL));

    struct profile_module module = {
        .path = profile_add_string(profile, PROFILE_KERNEL_MODULE),
        .file = FILE_KERNEL,
    };
    struct profile_frame frame = {.kind = FRAME_KERNEL,
                                  .module = profile_add_module(profile, module)};

    while (count-- > 0) {
        /* All but the leaf are return addresses. */
        frame.address = sample->kernel_frames.items[count] - (count > 0);
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

void recorder_add_sample(const struct recorder *recorder, const struct sample *sample)
{
    struct profile *profile = sample->slice->profile;
    struct profile_total total = {
        .stream = sample->slice->cpu_stream,
        .labels = add_labels(recorder, sample),
        .loss = sample_loss(sample),
        .count = 1,
        .value = sample->record.value,
    };

    if (profile_is_full(profile)) {
        profile_add_lost(profile, total, LOSS_PROFILE_FULL);
        return;
    }

    if (!total.loss && sample->kernel_frames.count >= MAXIMUM(recorder->kernel_frame_limit, 1U))
        total.loss = LOSS_KERNEL_TOO_DEEP;
    if (total.loss)
        total.stack = profile_add_loss_root(profile, total.loss);
    total.stack = add_user_frames(recorder, sample, total.stack);
    total.stack = add_kernel_frames(recorder, sample, total.stack);
    profile_add_total(profile, total);
}

void recorder_add_lost(struct slice *slice, const struct lost_process *process,
                       struct lost_amount amount, enum loss_reason reason)
{
    struct profile_total total = {
        .stream = slice->cpu_stream,
        .labels = process ? add_process_labels(slice->profile, process->pid, process->comm) : 0,
        .count = amount.count,
        .value = amount.value,
    };

    profile_add_lost(slice->profile, total, reason);
}
