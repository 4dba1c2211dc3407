/*
 * Tells when a late walk may have found a function that has taken the sampled one's place. Only a
 * script that is run again and again makes a function with just the same closure and bytecode, and
 * each run has a higher number. So the epoch changes when a thread is found in a newer script.
 */
#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/objects.h"
#include "lib/runtime/v8/process.h"

static uint64_t find_newest_script(const struct v8_process *process, struct remote *remote,
                                   struct thread_frames found)
{
    struct late_step late = {.remote = remote};
    const struct v8_function *function = &v8_room_of(&late.step)->function;
    uint64_t newest = 0;

    memcpy(late.step.stepper.detail, &process->facts.layout, sizeof(struct v8_layout));
    vector_for_each(&found, frame) {
        if (!frame->address || v8_key_number(frame->address) != V8_KEY_FUNCTION)
            continue;

        v8_identify(&late.step, v8_key_address(frame->address));
        if (function->kind == V8_SCRIPT_FUNCTION && function->stamp == frame->stamp)
            newest = MAXIMUM(newest, v8_field(&late.step, function->script, V8_SCRIPT_ID));
    }
    return newest;
}

static struct v8_thread *find_thread(struct v8_process *process, uint32_t tid)
{
    for (size_t i = 0; i < V8_THREAD_LIMIT; i++) {
        if (process->threads[i].tid == tid)
            return &process->threads[i];
    }

    struct v8_thread *thread = &process->threads[process->thread_count++ % V8_THREAD_LIMIT];
    *thread = (struct v8_thread){tid};
    return thread;
}

uint64_t v8_read_epoch(void *notes, struct remote *remote, struct thread_frames found)
{
    struct v8_process *process = notes;
    uint64_t newest = find_newest_script(process, remote, found);
    if (!newest)
        return process->epoch;

    /* The first stack of a thread has nothing to be compared with. */
    struct v8_thread *thread = find_thread(process, found.tid);
    process->epoch += thread->newest_script && newest > thread->newest_script;
    thread->newest_script = MAXIMUM(thread->newest_script, newest);
    return process->epoch;
}
