#include "daemon/collector/stacks/unwinding/code_job.h"

#include "daemon/collector/process/lookups/memories.h"
#include "daemon/collector/stacks/runtimes/steppers.h"

/* 0 if the frame needs no describing. */
static uint64_t missing_key(const struct functions *functions, const struct stacks *stacks,
                            size_t index)
{
    const struct stepped_frame *frame = &stacks->stepped_frames.items[index];
    uint64_t key = stepped_frame_key(frame, stacks->process->stepper->stepper.mark);

    return frame->address && frame->address != STEPPED_UNKNOWN && !functions_has(functions, key)
               ? key
               : 0;
}

bool code_job_is_needed(const struct functions *functions, struct stacks *stacks)
{
    size_t *done = &stacks->work.described_count;

    if (!steppers_find(stacks->process))
        return false;
    while (*done < stacks->stepped_frames.count && !missing_key(functions, stacks, *done))
        ++*done;
    return *done < stacks->stepped_frames.count;
}

int code_job_send(struct inspector_client *client, struct lookups *lookups,
                  const struct functions *functions, struct stacks *stacks)
{
    struct stepper_job header = steppers_describe(stacks);
    int memory = memories_find(lookups, stacks->process);
    CLEANUP(map_deinit) struct map listed = {0};
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_value(&body, header);
    for (size_t i = stacks->work.described_count; i < stacks->stepped_frames.count; i++) {
        uint64_t key = missing_key(functions, stacks, i);

        if (key && !map_get(&listed, key)) {
            map_set(&listed, key, stacks);
            buffer_append_value(&body, stacks->stepped_frames.items[i]);
        }
    }

    struct inspector_job job = {INSPECTOR_DESCRIBE_CODE, 0, body, &memory, 1,
                                stacks_tenant(stacks)};
    return inspector_client_submit(client, &job, stacks);
}

int code_job_take_answer(struct functions *functions, struct stacks *stacks, struct cursor answer)
{
    /* The runtime could not be surveyed, as after the process has exited. */
    if (answer.left == 0)
        stacks->work.described_count = stacks->stepped_frames.count;

    while (answer.left > 0) {
        struct description_bytes bytes;

        if (!description_take(&answer, &bytes))
            return -EBADMSG;
        functions_add_described(functions, &bytes, stacks_tenant(stacks), clock_now());
    }
    return 0;
}
