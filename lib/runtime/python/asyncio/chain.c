#include "lib/runtime/python/asyncio/chain.h"

#include "lib/base/macros.h"
#include "lib/runtime/python/asyncio/causes.h"

/* CPython's default limit on recursion is 1,000. */
#define LINK_LIMIT 4096
/* From 3.14, the low bits of a reference in a frame are tags. */
#define TAG_BITS 3ULL
/* The least argument of the RESUME that follows `yield from` or `await`. */
#define RESUME_AFTER_DELEGATION 2

/*
 * A task has no counter of its steps, so the only evidence that a chain held still is that it reads
 * the same again. A task that loops within microseconds can tear two passes alike, so a process
 * that has shown a torn chain in its last few readings gets more passes.
 */
#define CALM_PASSES 2
#define RESTLESS_PASSES 4
#define RESTLESS_READINGS 16

void chain_reader_init(struct chain_reader *reader)
{
    *reader = (struct chain_reader){.loop_key = {"_loop"},
                                    .coroutine_key = {"_coro"},
                                    .waiter_key = {"_fut_waiter"},
                                    .transport_key = {"_transport"}};
}

void chain_reader_deinit(struct chain_reader *reader)
{
    asyncio_functions_deinit(&reader->functions);
    vector_deinit(&reader->first);
    vector_deinit(&reader->again);
}

static uint64_t read_awaited(struct heap *heap, uint64_t frame)
{
    const struct asyncio_offsets *offsets = heap->offsets;
    uint64_t member = frame + offsets->frame_stack_top;
    uint64_t top = heap->process->layout.minor_version >= 14
                       ? remote_word(heap->remote, member)
                       : frame + offsets->frame_locals +
                             remote_value(heap->remote, uint32_t, member) * sizeof(uint64_t);

    return remote_word(heap->remote, top - offsets->awaited_depth * sizeof(uint64_t)) & ~TAG_BITS;
}

/* Sets `next` to 0 after a plain `yield`. Returns false unless the generator is suspended. */
static bool read_generator(struct heap *heap, enum object_kind kind, struct chain_link *link,
                           uint64_t *next)
{
    const struct asyncio_offsets *offsets = heap->offsets;
    const struct python_layout *layout = &heap->process->layout;
    int8_t state = remote_value(heap->remote, int8_t, link->object + offsets->generator_state);

    if (state != offsets->state_yielded && state != offsets->state_awaiting)
        return false;

    link->frame = link->object + offsets->generator_frame;
    link->code = remote_word(heap->remote, link->frame + layout->frame_code) & ~TAG_BITS;
    link->place.position = remote_word(heap->remote, link->frame + layout->frame_position);
    if (layout->code_copies)
        link->place.copy_index =
            remote_value(heap->remote, uint32_t, link->frame + layout->frame_copy_index);

    /* Before 3.13, only the argument of the next instruction tells the two states apart. */
    bool is_awaiting = state == offsets->state_awaiting;
    if (offsets->state_yielded == offsets->state_awaiting && kind == OBJECT_GENERATOR)
        is_awaiting = remote_value(heap->remote, uint8_t, link->place.position + 3) >=
                      RESUME_AFTER_DELEGATION;

    *next = is_awaiting ? read_awaited(heap, link->frame) : 0;
    return link->code && (*next || !is_awaiting);
}

/* Fills in the link, and finds the next object, or 0. Returns false if it is not suspended. */
static bool read_link(struct heap *heap, uint64_t waiter, struct chain_link *link, uint64_t *next)
{
    const struct object_type *type = heap_type_of(heap, link->object);

    *next = 0;
    switch (type->kind) {
    case OBJECT_COROUTINE:
    case OBJECT_GENERATOR:
        return read_generator(heap, type->kind, link, next);
    case OBJECT_WRAPPER:
        *next = heap_member(heap, link->object, 0);
        return *next != 0;
    case OBJECT_COMPILED:
        link->code = remote_word(heap->remote, link->object + type->qualified_name);
        *next = remote_word(heap->remote, link->object + type->awaited);
        return *next != 0 || waiter != 0;
    case OBJECT_FUTURE_ITERATOR:
        /* A chain that ends at any other future has strayed into another task's memory. */
        return waiter != 0 && heap_member(heap, link->object, 0) == waiter;
    default:
        return waiter != 0 && type->name[0] != '\0';
    }
}

/* Returns the coroutine, or 0 unless the object is a task of a running loop. */
static uint64_t read_task(struct chain_reader *reader, uint64_t task, uint64_t *waiter)
{
    struct heap *heap = reader->heap;
    const struct object_type *type = heap_type_of(heap, task);

    if (type->kind != OBJECT_TASK) {
        if (!running_loops_has(reader->loops, heap_attribute(heap, task, &reader->loop_key)))
            return 0;

        uint64_t future = heap_attribute(heap, task, &reader->waiter_key);
        *waiter = heap_is_none(heap, future) ? 0 : future;
        return heap_attribute(heap, task, &reader->coroutine_key);
    }

    reader->has_unknown_task |= type->size != heap->offsets->task_size;
    if (reader->has_unknown_task ||
        !running_loops_has(reader->loops, heap_member(heap, task, TASK_LOOP)))
        return 0;

    *waiter = remote_word(heap->remote, task + heap->offsets->task_coroutine - sizeof(uint64_t));
    return remote_word(heap->remote, task + heap->offsets->task_coroutine);
}

/* One pass over fresh memory. */
static enum task_state read_chain(struct chain_reader *reader, uint64_t task, struct chain *chain)
{
    bool has_frame = false;

    chain->count = 0;
    remote_forget(reader->heap->remote);

    uint64_t object = read_task(reader, task, &chain->waiter);
    if (!object)
        return TASK_ABSENT;

    while (object) {
        struct chain_link link = {object};

        /* If the outermost generator is not suspended, the task is new, running or done. */
        if (!read_link(reader->heap, chain->waiter, &link, &object))
            return has_frame ? TASK_TORN : TASK_ABSENT;
        if (chain->count == LINK_LIMIT)
            return TASK_TORN;

        has_frame |= link.frame != 0;
        vector_push(chain, link);
    }
    return TASK_SUSPENDED;
}

/* The method's first local is the stream. */
static bool is_on_pipe(struct chain_reader *reader, uint64_t frame)
{
    struct heap *heap = reader->heap;
    uint64_t stream = remote_word(heap->remote, frame + heap->offsets->frame_locals) & ~TAG_BITS;
    const char *name =
        heap_type_of(heap, heap_attribute(heap, stream, &reader->transport_key))->name;

    /* These are asyncio's names and uvloop's. */
    return strstr(name, "PipeTransport") || strstr(name, "ReadUnixTransport") ||
           strstr(name, "WriteUnixTransport");
}

/* The same functions may wait for a pipe, or for another task, whose own chain has the cause. */
static enum wait_cause check_network(struct chain_reader *reader, uint64_t stream_frame)
{
    if (heap_type_of(reader->heap, reader->first.waiter)->kind == OBJECT_TASK)
        return CAUSE_OTHER;
    return stream_frame && is_on_pipe(reader, stream_frame) ? CAUSE_PIPE : CAUSE_NETWORK;
}

static bool describe_link(struct chain_reader *reader, const struct chain_link *link,
                          struct task_frame *frame)
{
    if (link->frame)
        return asyncio_functions_describe(&reader->functions, link->code, link->place, frame);

    const struct object_type *type = heap_type_of(reader->heap, link->object);
    if (link->code)
        return asyncio_functions_describe_compiled(&reader->functions,
                                                   link->object + type->qualified_name, frame);

    /* A task may run any object that has send(). Its class is all that there is to show. */
    *frame = (struct task_frame){.name = type->name, .file = ""};
    return true;
}

static bool add_frames(struct chain_reader *reader, struct task_reading *reading,
                       enum wait_cause *cause)
{
    struct cause_search search = {0};
    uint64_t stream_frame = 0;

    for (size_t i = reader->first.count; i-- > 0;) {
        const struct chain_link *link = &reader->first.items[i];
        struct task_frame frame;

        /* Wrappers and futures have no frames, but a chain needs at least one. */
        if (!link->code && (i > 0 || reading->frames.count > 0))
            continue;
        if (!describe_link(reader, link, &frame))
            return false;

        cause_search_take(&search, &frame);
        if (!search.is_over && cause_is_stream_method(&frame))
            stream_frame = link->frame;
        if (!task_add_frame(reading, frame))
            break;
    }

    *cause = search.cause == CAUSE_NETWORK ? check_network(reader, stream_frame) : search.cause;
    return true;
}

static bool is_unchanged(struct chain_reader *reader, uint64_t task)
{
    bool is_restless = reader->last_torn &&
                       reader->functions.reading_number - reader->last_torn < RESTLESS_READINGS;

    for (int pass = 1; pass < (is_restless ? RESTLESS_PASSES : CALM_PASSES); pass++) {
        if (read_chain(reader, task, &reader->again) != TASK_SUSPENDED ||
            reader->again.waiter != reader->first.waiter ||
            reader->again.count != reader->first.count ||
            memcmp(reader->again.items, reader->first.items,
                   reader->first.count * sizeof(struct chain_link)) != 0)
            return false;
    }
    return true;
}

enum task_state chain_read_task(void *context, struct task_reading *reading, uint64_t task,
                                enum wait_cause *cause)
{
    struct chain_reader *reader = context;
    enum task_state state = read_chain(reader, task, &reader->first);

    if (state == TASK_SUSPENDED &&
        !(add_frames(reader, reading, cause) && is_unchanged(reader, task)))
        state = TASK_TORN;
    if (state == TASK_TORN)
        reader->last_torn = reader->functions.reading_number;
    return state;
}

enum task_state chain_read_referent(void *context, struct task_reading *reading, uint64_t reference,
                                    enum wait_cause *cause)
{
    struct heap *heap = ((struct chain_reader *)context)->heap;

    if (heap_type_of(heap, reference)->kind != OBJECT_WEAK_REFERENCE)
        return TASK_ABSENT;
    return chain_read_task(context, reading, heap_member(heap, reference, WEAK_REFERENCE_OBJECT),
                           cause);
}
