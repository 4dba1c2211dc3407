#include "daemon/collector/recorder.h"

#include "lib/ipc/collector_messages.h"
#include "lib/profile/builder.h"

static uint32_t add_process_labels(struct profile *profile, uint32_t pid, const char *comm)
{
    uint32_t labels = profile_add_number_label(profile, 0, "pid", pid);

    return profile_add_label(profile, labels, "comm", *comm ? comm : "?");
}

static uint32_t add_labels(struct profile *profile, const struct sample *sample)
{
    const struct sample_record *record = &sample->record;
    uint32_t labels = add_process_labels(profile, record->pid, record->comm);

    labels = profile_add_label(profile, labels, "exe", sample->process->program);
    labels = profile_add_number_label(profile, labels, "tid", record->tid);
    return profile_add_label(profile, labels, "thread", record->thread);
}

static uint32_t add_module(const struct recorder *recorder, const struct sample *sample,
                           const struct mapped_file *mapped)
{
    struct profile *profile = sample->slice->profile;
    struct file *file = files_get(recorder->files, mapped->handle);
    struct profile_module module = {
        .path = profile_add_string(profile, mapped->path),
        .file = mapped->handle,
    };

    if (file)
        file->last_sampled = MAXIMUM(file->last_sampled, sample->record.time);
    return profile_add_module(profile, module);
}

static uint32_t add_user_frames(const struct recorder *recorder, const struct sample *sample,
                                uint32_t stack)
{
    struct profile *profile = sample->slice->profile;
    const struct mapped_file *last_file = NULL;
    struct profile_frame frame = {.kind = FRAME_NATIVE};

    for (size_t i = sample->user_frames.count; i-- > 0;) {
        uint64_t address = sample->user_frames.items[i].address;
        const struct mapping *mapping = sample_mapping(sample, address);

        if (!mapping || !mapping->file) {
            const char *name = mapping ? "[anonymous code]" : "[unknown]";

            stack = profile_add_stack(profile, stack,
                                      profile_add_named_frame(profile, FRAME_NATIVE, name));
            continue;
        }

        if (mapping->file != last_file)
            frame.module = add_module(recorder, sample, mapping->file);
        last_file = mapping->file;
        frame.address = address - mapping->bias;
        stack = profile_add_stack(profile, stack, profile_add_frame(profile, frame));
    }
    return stack;
}

static uint32_t add_kernel_frames(const struct recorder *recorder, const struct sample *sample,
                                  uint32_t stack)
{
    struct profile *profile = sample->slice->profile;
    size_t count = sample->kernel_frames.count;

    if (count == 0 && (sample->record.flags & SAMPLE_HAS_USER_STACK))
        return stack;
    if (count == 0 || !recorder->has_kernel_symbols)
        return profile_add_stack(profile, stack,
                                 profile_add_named_frame(profile, FRAME_KERNEL, "[kernel]"));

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
        .labels = add_labels(profile, sample),
        .loss = sample_loss(sample),
        .count = 1,
        .value = sample->record.value,
    };

    if (profile_is_full(profile)) {
        profile_add_lost(profile, total, LOSS_PROFILE_FULL);
        return;
    }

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
