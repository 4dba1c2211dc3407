/*
 * Tells when a late walk may have found a function that has taken the sampled one's place. That
 * takes a script that has been collected, and a newer one of just the same shape. So the epoch
 * changes when a thread is found in a new script, and some script has gone since we last looked.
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

/* When a thread is first read, this many of its scripts may be newer than its first sample. */
#define RECENT_SCRIPTS 4

struct script {
    uint64_t object;
    uint64_t number;
};

struct script_list {
    VECTOR_FIELDS(uint64_t);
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

/* The live scripts in the list at a root, oldest first. None if that is not the list with `script`.
 */
static void read_list(struct remote *remote, uint64_t root, struct script script,
                      struct script_list *live)
{
    uint64_t list = remote_word(remote, root);
    bool has_script = false;

    if (!v8_is_pointer(list))
        return;

    uint64_t capacity = remote_word(remote, list - V8_POINTER_TAG + V8_ARRAY_LENGTH);
    uint64_t length = remote_word(remote, list - V8_POINTER_TAG + LIST_LENGTH);
    if ((uint32_t)(capacity | length) || length > capacity || length >> V8_SMI_SHIFT > LIST_LIMIT)
        return;

    for (uint64_t i = 0; i < length >> V8_SMI_SHIFT; i++) {
        uint64_t element = remote_word(remote, list - V8_POINTER_TAG + LIST_DATA + i * ARCH_WORD);
        uint64_t object = element ^ V8_WEAK_TAG;

        if (!v8_is_pointer(object)) {
            has_script = false;
            break;
        }
        has_script |= object == script.object;

        /* The collector leaves only the tags of a weak pointer that it clears. */
        if (object != V8_POINTER_TAG)
            vector_push(live, object);
    }
    if (!has_script)
        live->count = 0;
}

/*
 * Takes stock of the thread's scripts, but for the last `skipped`. If their list is not found, all
 * up to `script` are taken to have gone.
 */
static struct v8_stock take_stock(struct v8_thread *thread, struct remote *remote,
                                  struct script script, size_t skipped)
{
    AUTO_VECTOR struct script_list live = {0};

    read_list(remote, thread->script_list, script, &live);
    for (uint64_t offset = 0; !live.count && thread->roots && offset < ROOTS_REACH;
         offset += ARCH_WORD) {
        read_list(remote, thread->roots + offset, script, &live);
        if (live.count)
            thread->script_list = thread->roots + offset;
    }

    struct v8_stock stock = {script.number, script.number};
    if (live.count > skipped) {
        uint64_t last = live.items[live.count - skipped - 1] - V8_POINTER_TAG;
        uint64_t number = remote_word(remote, last + V8_SCRIPT_ID) >> V8_SMI_SHIFT;

        /* The same map shows that it is still a script. */
        if (remote_word(remote, last) == remote_word(remote, script.object - V8_POINTER_TAG))
            stock = (struct v8_stock){number, number - (live.count - skipped)};
    }
    return stock;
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
    if (!thread->stock.newest)
        thread->stock = take_stock(thread, remote, newest, RECENT_SCRIPTS);
    if (newest.number <= thread->stock.newest)
        return process->epoch;

    struct v8_stock now = take_stock(thread, remote, newest, 0);
    process->epoch += now.gone_count != thread->stock.gone_count;
    thread->stock = now;
    return process->epoch;
}
