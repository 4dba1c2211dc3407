/*
 * Tells when a late walk may have found a function that has taken the sampled one's place. That
 * takes a script that has been collected, and a newer one of just the same shape. So the epoch
 * changes when a thread is found in a newer script than before, and some older script has gone.
 */
#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/objects.h"
#include "lib/runtime/v8/process.h"

/* An isolate's table of roots is within this many bytes of the root register. */
#define ROOTS_REACH (16U << 10)

/* A WeakArrayList has its capacity, its length and then its elements. */
#define LIST_LENGTH 16
#define LIST_DATA 24
#define LIST_LIMIT (1U << 18)

struct script {
    uint64_t object;
    uint64_t number;
};

static struct script find_newest_script(const struct v8_process *process, struct remote *remote,
                                        struct thread_frames found)
{
    struct late_step late = {.remote = remote};
    const struct v8_function *function = &v8_room_of(&late.step)->function;
    struct script newest = {0};

    memcpy(late.step.stepper.detail, &process->facts.layout, sizeof(struct v8_layout));
    vector_for_each(&found, frame) {
        if (!frame->address || v8_key_number(frame->address) != V8_KEY_FUNCTION)
            continue;

        v8_identify(&late.step, v8_key_address(frame->address));
        if (function->kind != V8_SCRIPT_FUNCTION || function->stamp != frame->stamp)
            continue;

        uint64_t number = v8_field(&late.step, function->script, V8_SCRIPT_ID) >> V8_SMI_SHIFT;
        if (number > newest.number)
            newest = (struct script){function->script, number};
    }
    return newest;
}

/* Counts the live scripts up to this one, in the list at a root. It is 0 if that is no such list.
 */
static uint64_t count_scripts(struct remote *remote, uint64_t root, struct script script)
{
    uint64_t list = remote_word(remote, root);
    if (!v8_is_pointer(list))
        return 0;

    uint64_t capacity = remote_word(remote, list - V8_POINTER_TAG + V8_ARRAY_LENGTH);
    uint64_t length = remote_word(remote, list - V8_POINTER_TAG + LIST_LENGTH);
    if ((uint32_t)(capacity | length) || length > capacity || length >> V8_SMI_SHIFT > LIST_LIMIT)
        return 0;

    for (uint64_t i = 0, count = 0; i < length >> V8_SMI_SHIFT; i++) {
        uint64_t element = remote_word(remote, list - V8_POINTER_TAG + LIST_DATA + i * ARCH_WORD);
        if (!v8_is_pointer(element ^ V8_WEAK_TAG))
            return 0;

        /* The collector leaves only the tags of a weak pointer that it clears. */
        count += element != (V8_WEAK_TAG | V8_POINTER_TAG);
        if (element == (script.object | V8_WEAK_TAG))
            return count;
    }
    return 0;
}

/*
 * How many of the scripts that were numbered before this one have gone. If the list of scripts is
 * not found, that is taken to be all of them.
 */
static uint64_t count_gone(struct v8_thread *thread, struct remote *remote, struct script script)
{
    uint64_t count = count_scripts(remote, thread->script_list, script);

    for (uint64_t offset = 0; !count && thread->roots && offset < ROOTS_REACH;
         offset += ARCH_WORD) {
        count = count_scripts(remote, thread->roots + offset, script);
        if (count)
            thread->script_list = thread->roots + offset;
    }
    return script.number - count;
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
    struct script newest = find_newest_script(process, remote, found);
    if (!newest.number)
        return process->epoch;

    struct v8_thread *thread = find_thread(process, found.tid);
    thread->roots = v8_room_of(found.step)->roots ?: thread->roots;
    if (newest.number <= thread->newest_script)
        return process->epoch;

    /* The first stack of a thread has nothing to be compared with. */
    uint64_t gone_count = count_gone(thread, remote, newest);
    process->epoch += thread->newest_script && gone_count != thread->gone_count;
    thread->newest_script = newest.number;
    thread->gone_count = gone_count;
    return process->epoch;
}
