#include "daemon/collector/stacks/unwinding/unwind_job.h"

#include "daemon/collector/process/lookups/memories.h"
#include "daemon/collector/stacks/runtimes/steppers.h"

/* One descriptor is kept for the process's memory. */
#define FILE_LIMIT (CHANNEL_DESCRIPTOR_LIMIT - 1)

struct job_parts {
    const struct strikes *strikes;
    VECTOR(struct job_file) files;
    VECTOR(int) descriptors;
    VECTOR(struct walk_mapping) mappings;
};

/* Returns whether the job has what a walk through the mapping needs. */
static bool add_file(struct job_parts *parts, const struct lookups *lookups,
                     const struct mapping *mapping)
{
    if (!mapping->file)
        return true;

    const struct file *file = lookups_open_file(lookups, mapping);
    if (!file || strikes_is_banned(parts->strikes, file->handle))
        return false;

    vector_for_each(&parts->files, present) {
        if (present->handle == file->handle)
            return true;
    }
    if (parts->files.count == FILE_LIMIT)
        return false;

    vector_push(&parts->files, (struct job_file){file->handle, file->mount != 0, file->is_parcel,
                                                 !file->is_recognised, file->identity});
    vector_push(&parts->descriptors, file->descriptor);
    return true;
}

static void gather_parts(struct job_parts *parts, const struct lookups *lookups,
                         const struct stacks *stacks)
{
    AUTO_VECTOR struct mapping_list mappings = {0};
    uint64_t address = unwind_state_address(&stacks->record.state);

    /* First, so that the walk gets somewhere even if there is no room for every file. */
    if (unwind_can_resume(stacks->record.status))
        add_file(parts, lookups, stacks_mapping(stacks, address));

    address_space_list(stacks->process->space, stacks->record.time, &mappings);
    vector_for_each(&mappings, mapping) {
        struct walk_mapping entry = lookups_describe(lookups, stacks->process, mapping);

        /* The walk is to stop at code that has yet to be compared with its file. */
        bool is_unsettled = mapping->copy && (address < mapping->begin || address >= mapping->end);
        if (is_unsettled || !add_file(parts, lookups, mapping))
            entry.file = FILE_NOT_SENT;
        vector_push(&parts->mappings, entry);
    }
}

int unwind_job_send(struct inspector_client *client, uint64_t id, uint32_t pool_epoch,
                    struct lookups *lookups, struct stacks *stacks)
{
    bool is_walking = unwind_can_resume(stacks->record.status);
    struct job_parts parts = {&client->strikes};
    const struct process_stepper *own = steppers_find(stacks->process);
    int memory = own ? memories_find(lookups, stacks->process) : -1;

    gather_parts(&parts, lookups, stacks);
    stacks->work.lacked_stepper |= own && memory < 0;

    struct unwind_job job = {
        .id = id,
        .state = stacks->record.state,
        .stack_address = stacks->record.stack_address,
        .stack_top_address = stacks->record.stack_top_address,
        .stack_size = stacks->record.stack_page_count * ARCH_PAGE_SIZE,
        .readable_pages = stacks->record.readable_pages,
        .hints = process_loop_hints(stacks->process),
        .code_address = stacks->work.code.address,
        .code_asked_for = stacks->work.code.asked_for,
        .code_size = (uint32_t)stacks->work.code.bytes.count,
        .may_ask_for_code = !stacks->work.code.is_final,
        .other_stack_count = stacks->work.other_stack_count,
        .has_stepper = memory >= 0,
        .frame_limit = is_walking ? (uint32_t)(UNWIND_FRAME_LIMIT - stacks->user_frames.count) : 0,
        .pool_epoch = pool_epoch,
        .file_count = (uint32_t)parts.files.count,
        .mapping_count = (uint32_t)parts.mappings.count,
    };

    AUTO_BUFFER struct buffer body = {0};
    buffer_append_value(&body, job);
    if (job.has_stepper) {
        struct stepper_job stepper = steppers_describe(stacks);

        buffer_append_value(&body, stepper);
        vector_push(&parts.descriptors, memory);
    }
    buffer_append(&body, parts.files.items, parts.files.count * sizeof(struct job_file));
    buffer_append(&body, parts.mappings.items, parts.mappings.count * sizeof(struct walk_mapping));
    buffer_append(&body, stacks->work.code.bytes.items, stacks->work.code.bytes.count);
    buffer_append(&body, stacks->work.other_stacks.items, stacks->work.other_stacks.count);
    buffer_append(&body, stacks->work.copy.items, stacks->work.copy.count);

    struct inspector_job sent = {INSPECTOR_UNWIND,
                                 parts.files.count > 0 ? parts.files.items[0].handle : 0,
                                 body,
                                 parts.descriptors.items,
                                 parts.descriptors.count,
                                 stacks_tenant(stacks),
                                 .is_blameless = true};
    int error = inspector_client_submit(client, &sent, stacks);

    vector_deinit(&parts.files);
    vector_deinit(&parts.descriptors);
    vector_deinit(&parts.mappings);
    return error;
}
