#include "lib/trace/analysis/pairing.h"

#include "lib/trace/analysis/states.h"
#include "lib/trace/arguments.h"

/* A probe takes a few hundred bytes. Comparing the ends' names takes the square of this. */
#define ARGUMENT_BYTE_LIMIT 32768UL

static size_t size_of(const struct trace_span *span)
{
    return sizeof(*span) + span->arguments.count;
}

static struct trace_span **find_innermost(const struct trace_owner *owner, uint32_t probe)
{
    vector_for_each(&owner->innermost, place) {
        if ((*place)->probe == probe)
            return place;
    }
    return NULL;
}

static void add_arguments(struct trace_span *span, struct cursor data)
{
    size_t earlier = span->arguments.count;
    struct trace_argument argument;
    struct trace_argument namesake;

    data.left = MINIMUM(data.left, ARGUMENT_BYTE_LIMIT);
    while (trace_argument_next(&data, &argument)) {
        AUTO_FREE char *name = NULL;

        if (trace_argument_find(cursor_over(span->arguments.items, earlier), argument.name,
                                strlen(argument.name), &namesake)) {
            name = memory_format("end_%s", argument.name);
            argument.name = name;
        }
        trace_argument_append(&span->arguments, &argument);
    }
}

/* Until now, `spent` has been the thread's at the span's beginning. */
static void split_time(struct trace_span *span, const struct trace_thread *thread)
{
    uint64_t length = span->interval.end - span->interval.begin;
    uint64_t sum = 0;

    for (size_t state = 0; state < TRACE_STATE_COUNT; state++) {
        span->spent[state] = thread->spent[state] - span->spent[state];
        sum += span->spent[state];
    }

    /* A goroutine's thread may have run others while it waited. */
    if (span->link || span->thread_serial != thread->serial || sum != length) {
        memset(span->spent, 0, sizeof(span->spent));
        span->spent[TRACE_STATE_UNKNOWN] = length;
    }
}

/* Without an `end` it is unfinished. */
static void close_span(struct trace_walk *walk, struct trace_thread *thread,
                       struct trace_owner *owner, struct trace_span **place,
                       const struct trace_event *end)
{
    struct trace_span *span = *place;

    *place = span->outer ? span->outer : owner->innermost.items[--owner->innermost.count];
    walk->open_span_bytes -= size_of(span);
    if (end)
        add_arguments(span, trace_chunk_data(&walk->stretch->chunk, end));

    span->interval.end = owner->latest;
    span->is_finished = end;
    span->has_losses =
        MAXIMUM(walk->lost_until, span->process->lost_until) > span->interval.begin ||
        thread->lost_until > span->interval.begin;
    vector_for_each(&owner->innermost, other)
        span->is_crossed |= (*other)->serial > span->serial;
    split_time(span, thread);

    trace_visit(walk, span_closed, span, thread);
    vector_deinit(&span->arguments);
    free(span);
}

static void close_all(struct trace_walk *walk, struct trace_thread *thread,
                      struct trace_owner *owner, uint64_t time)
{
    owner->latest = MAXIMUM(owner->latest, time);
    while (owner->innermost.count > 0) {
        struct trace_span **newest = owner->innermost.items;

        vector_for_each(&owner->innermost, place)
            newest = (*place)->serial > (*newest)->serial ? place : newest;
        close_span(walk, thread, owner, newest, NULL);
    }
}

static void open_span(struct trace_walk *walk, struct trace_thread *thread,
                      struct trace_owner *owner, const struct trace_event *event)
{
    struct trace_span **place = find_innermost(owner, event->detail);
    struct trace_span *span = NEW(struct trace_span);

    *span = (struct trace_span){
        .interval.begin = owner->latest,
        .probe = event->detail,
        .tid = thread->tid,
        .thread_serial = thread->serial,
        .process = thread->process,
        .link = event->link,
        .outer = place ? *place : NULL,
        .serial = ++walk->serial,
        .depth = event->duration,
    };
    memcpy(span->spent, thread->spent, sizeof(span->spent));
    memcpy(span->thread_name, thread->name, sizeof(span->thread_name));
    add_arguments(span, trace_chunk_data(&walk->stretch->chunk, event));

    if (place)
        *place = span;
    else
        vector_push(&owner->innermost, span);
    walk->open_span_bytes += size_of(span);
    trace_visit(walk, span_opened, span, event);
}

static struct trace_owner *find_owner(struct trace_thread *thread, uint64_t link)
{
    if (link == 0)
        return &thread->owner;

    struct trace_owner *owner = map_get(&thread->process->owners, link);
    if (!owner) {
        owner = NEW(struct trace_owner);
        owner->link = link;
        map_set(&thread->process->owners, link, owner);
    }
    return owner;
}

static void forget_owner(struct trace_process *process, struct trace_owner *owner)
{
    map_remove(&process->owners, owner->link);
    vector_deinit(&owner->innermost);
    free(owner);
}

/* Depths are compared only within a probe, since another's may be of the kernel's stack. */
void trace_pairing_apply(struct trace_walk *walk, struct trace_thread *thread,
                         const struct trace_event *event)
{
    struct trace_owner *owner = find_owner(thread, event->link);
    bool is_begin = event->kind == TRACE_SPAN_BEGIN;
    uint64_t depth = event->duration;
    struct trace_span **place;

    owner->latest = MAXIMUM(owner->latest, event->time);
    trace_states_count(walk, thread, event->time);
    while ((place = find_innermost(owner, event->detail)) && depth > 0 &&
           ((*place)->depth > depth || (is_begin && (*place)->depth == depth)))
        close_span(walk, thread, owner, place, NULL);

    if (is_begin)
        open_span(walk, thread, owner, event);
    else if (place && (depth == 0 || (*place)->depth == depth))
        close_span(walk, thread, owner, place, event);
    else
        walk->stray_ends++;

    /* All of the owner's go, or a later end would close the wrong one. */
    if (walk->open_span_bytes > TRACE_OPEN_SPAN_BYTE_LIMIT)
        close_all(walk, thread, owner, event->time);
    if (owner->link && owner->innermost.count == 0)
        forget_owner(thread->process, owner);
}

void trace_pairing_leave(struct trace_walk *walk, struct trace_thread *thread, uint64_t time)
{
    struct trace_owner *owner;

    close_all(walk, thread, &thread->owner, time);
    if (thread->process->live_count > 0)
        return;

    map_for_each(&thread->process->owners, owner) {
        close_all(walk, thread, owner, time);
        forget_owner(thread->process, owner);
    }
    map_deinit(&thread->process->owners);
}
