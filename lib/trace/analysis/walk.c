#include "lib/trace/analysis/walk.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/trace/analysis/pairing.h"
#include "lib/trace/analysis/states.h"

/* A thread is kept this long after its end, for events that come late, such as its GPU work. */
#define AFTERLIFE (5 * SECOND)

static void end_thread(struct trace_walk *walk, struct trace_thread *thread, uint64_t time)
{
    if (!thread->ended_at) {
        thread->ended_at = MAXIMUM(time, 1UL);
        thread->process->live_count--;
    }
    trace_states_close(walk, thread, time);
    trace_pairing_leave(walk, thread, time);
}

static void remove_thread(struct trace_walk *walk, struct trace_thread *thread, uint64_t time)
{
    struct trace_process *process = thread->process;

    end_thread(walk, thread, time);
    trace_visit(walk, thread_gone, thread);
    map_remove(&walk->threads, thread->tid);
    vector_deinit(&thread->owner.innermost);
    free(thread);
    if (--process->thread_count > 0)
        return;

    trace_visit(walk, process_gone, process);
    if (map_get(&walk->processes, process->pid) == process)
        map_remove(&walk->processes, process->pid);
    free(process);
}

static struct trace_thread *add_thread(struct trace_walk *walk, uint32_t pid, uint32_t tid,
                                       bool is_new_process)
{
    struct trace_process *process = is_new_process ? NULL : map_get(&walk->processes, pid);
    struct trace_thread *thread = NEW(struct trace_thread);

    if (!process) {
        process = NEW(struct trace_process);
        process->pid = pid;
        map_set(&walk->processes, pid, process);
    }
    process->thread_count++;
    process->live_count++;

    *thread = (struct trace_thread){process, tid, ++walk->serial, .cpu = TRACE_NO_CPU};
    map_set(&walk->threads, tid, thread);
    if (walk->threads.count > TRACE_THREAD_LIMIT)
        walk->error = log_error(-E2BIG, "the trace has more than 1,000,000 threads at once, which "
                                        "is the limit; record fewer processes");
    return thread;
}

/* A new thread's name comes just before its fork, so either may be the first sign of reuse. */
static bool is_successor(const struct trace_thread *thread, const struct trace_event *event)
{
    return thread->process->pid != event->pid || (thread->ended_at && event->kind == TRACE_NAME) ||
           (thread->since && event->kind == TRACE_FORK);
}

/* An event of a process but of no thread goes to its first. */
static struct trace_thread *thread_of(struct trace_walk *walk, const struct trace_event *event)
{
    uint32_t tid = event->tid ? event->tid : event->pid;
    struct trace_thread *old = map_get(&walk->threads, tid);

    if (old && !is_successor(old, event))
        return old;

    /* An exec gives a thread the id of its process's first, while the process lives on. */
    const struct trace_process *process = map_get(&walk->processes, event->pid);
    bool is_new_process =
        tid == event->pid && process &&
        (event->kind == TRACE_FORK || (event->kind == TRACE_NAME && process->live_count == 0));
    char name[TRACE_COMM_SIZE] = "";

    if (old && !old->ended_at && event->kind == TRACE_FORK)
        memcpy(name, old->name, sizeof(name));
    if (old)
        remove_thread(walk, old, event->time);

    struct trace_thread *thread = add_thread(walk, event->pid, tid, is_new_process);
    memcpy(thread->name, name, sizeof(name));
    if (is_new_process)
        memcpy(thread->process->name, name, sizeof(name));
    return thread;
}

static void note_loss(struct trace_walk *walk, struct trace_thread *thread,
                      const struct trace_event *event, struct cursor data)
{
    uint64_t *until = !thread      ? &walk->lost_until
                      : event->tid ? &thread->lost_until
                                   : &thread->process->lost_until;

    /* The shim's records have a buffer of their own, and say nothing of states or spans. */
    if (!text_starts_with(cursor_string(&data), "GPU"))
        *until = MAXIMUM(*until, event->time + event->duration);
}

static void apply(struct trace_walk *walk, struct trace_thread *thread,
                  const struct trace_event *event)
{
    trace_states_apply(walk, thread, event);

    if (event->kind == TRACE_NAME) {
        struct cursor names = trace_chunk_data(&walk->stretch->chunk, event);

        snprintf(thread->name, TRACE_COMM_SIZE, "%s", cursor_string(&names));
        snprintf(thread->process->name, TRACE_COMM_SIZE, "%s", cursor_string(&names));
    } else if (event->kind == TRACE_SPAN_BEGIN || event->kind == TRACE_SPAN_END) {
        trace_pairing_apply(walk, thread, event);
    } else if (event->kind == TRACE_SWITCH_OUT && event->detail == TRACE_REASON_EXIT) {
        end_thread(walk, thread, event->time);
    } else if (event->kind == TRACE_EXEC && event->link != thread->tid) {
        struct trace_thread *former =
            trace_walk_find(walk, trace_link(event->pid, (uint32_t)event->link));

        if (former && former != thread)
            end_thread(walk, former, event->time);
    }

    /* After such an exec, the last switch of the id's old thread may come late. */
    if (thread->ended_at && thread->state == TRACE_STATE_RUNNING) {
        thread->ended_at = 0;
        thread->process->live_count++;
    }
}

static void walk_stretch(struct trace_walk *walk, const struct trace_stretch *stretch)
{
    struct trace_thread *thread;

    walk->stretch = stretch;
    trace_visit(walk, begin_stretch, stretch);
    vector_for_each(&stretch->chunk.events, event) {
        thread = event->pid ? thread_of(walk, event) : NULL;
        if (walk->error)
            return;

        if (event->kind == TRACE_LOST)
            note_loss(walk, thread, event, trace_chunk_data(&stretch->chunk, event));
        else if (thread)
            apply(walk, thread, event);
        trace_visit(walk, event, event, thread);
    }

    map_for_each(&walk->threads, thread) {
        if (thread->ended_at && thread->ended_at + AFTERLIFE < stretch->end)
            remove_thread(walk, thread, thread->ended_at);
    }
}

int trace_walk_run(struct trace_walk *walk)
{
    const struct trace_stretch *stretch;
    struct trace_thread *thread;

    while (!walk->error && (stretch = trace_reader_next(walk->reader)))
        walk_stretch(walk, stretch);

    map_for_each(&walk->threads, thread)
        remove_thread(walk, thread, trace_reader_progress(walk->reader)->end);
    map_deinit(&walk->threads);
    map_deinit(&walk->processes);
    return walk->error ? walk->error : trace_reader_report(walk->reader);
}

struct trace_thread *trace_walk_find(const struct trace_walk *walk, uint64_t link)
{
    struct trace_thread *thread = map_get(&walk->threads, (uint32_t)link);

    return thread && thread->process->pid == link >> 32 ? thread : NULL;
}
