/*
 * Tells when a late walk may have found a function that has taken the sampled one's place. That
 * takes a script that has been collected, and a newer one of just the same shape. So there is doubt
 * when a thread is found in a new script, and some script has gone since we last looked.
 */
#include "lib/base/clock.h"
#include "lib/runtime/late_step.h"
#include "lib/runtime/v8/objects.h"
#include "lib/runtime/v8/process.h"
#include "lib/runtime/v8/strings.h"

/* An isolate's table of roots is within this many bytes of the root register. */
#define ROOTS_REACH (16U << 10)

/* A WeakArrayList has its capacity, its length and then its elements. */
#define LIST_LENGTH 16
#define LIST_DATA 24
#define LIST_LIMIT (1U << 18)

/* The names of Node's own scripts begin with this. */
#define BUILT_IN_PREFIX "node:"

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

static void list_scripts(struct v8_thread *thread, struct remote *remote, struct script script,
                         struct script_list *live)
{
    read_list(remote, thread->script_list, script, live);
    for (uint64_t offset = 0; !live->count && thread->roots && offset < ROOTS_REACH;
         offset += ARCH_WORD) {
        read_list(remote, thread->roots + offset, script, live);
        if (live->count)
            thread->script_list = thread->roots + offset;
    }
}

/* Of the scripts up to one in the list. All 0 if that is no longer a script, as `known` is. */
static struct v8_stock take_stock(struct remote *remote, const struct script_list *live,
                                  size_t index, struct script known)
{
    uint64_t last = live->items[index] - V8_POINTER_TAG;
    uint64_t number = remote_word(remote, last + V8_SCRIPT_ID) >> V8_SMI_SHIFT;

    if (remote_word(remote, last) != remote_word(remote, known.object - V8_POINTER_TAG))
        return (struct v8_stock){0};
    return (struct v8_stock){number, number - index - 1};
}

static bool is_programs_script(struct remote *remote, uint64_t script)
{
    AUTO_BUFFER struct buffer name = {0};

    v8_string_append(remote, remote_word(remote, script - V8_POINTER_TAG + V8_SCRIPT_NAME),
                     strlen(BUILT_IN_PREFIX), &name);
    return name.count > 0 && strcmp(buffer_text(&name), BUILT_IN_PREFIX) != 0;
}

/*
 * Any script that is missing may have gone a moment ago, so this stops before the first gap. It
 * passes over the gaps that Node's start has left, below the program's oldest script.
 */
static struct v8_stock take_first_stock(struct remote *remote, const struct script_list *live,
                                        struct script known)
{
    size_t low = 0;
    while (low + 1 < live->count && !is_programs_script(remote, live->items[low]))
        low++;

    struct v8_stock stock = take_stock(remote, live, low, known);
    for (size_t high = live->count; low + 1 < high;) {
        size_t middle = (low + high) / 2;
        struct v8_stock later = take_stock(remote, live, middle, known);

        if (later.newest && later.gone_count == stock.gone_count) {
            stock = later;
            low = middle;
        } else {
            high = middle;
        }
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

uint64_t v8_find_replacement(void *notes, struct remote *remote, struct thread_frames found)
{
    struct v8_process *process = notes;
    struct script newest = find_newest_script(process, remote, found);
    if (!newest.number)
        return process->replaced_until;

    struct v8_thread *thread = find_thread(process, found.tid);
    thread->roots = v8_room_of(found.step)->roots ?: thread->roots;
    if (newest.number <= thread->stock.newest)
        return process->replaced_until;

    AUTO_VECTOR struct script_list live = {0};
    list_scripts(thread, remote, newest, &live);
    if (live.count && !thread->stock.newest)
        thread->stock = take_first_stock(remote, &live, newest);
    if (newest.number <= thread->stock.newest)
        return process->replaced_until;

    struct v8_stock now =
        live.count ? take_stock(remote, &live, live.count - 1, newest) : (struct v8_stock){0};
    if (!now.newest)
        now = (struct v8_stock){newest.number, newest.number};
    if (now.gone_count != thread->stock.gone_count)
        process->replaced_until = clock_now();
    thread->stock = now;
    return process->replaced_until;
}
