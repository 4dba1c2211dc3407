#include "lib/trace/analysis/states.h"

/* After a loss, the state that we hold means nothing until the thread shows its own again. */
static enum trace_state known_state(const struct trace_walk *walk,
                                    const struct trace_thread *thread)
{
    uint64_t lost_until = MAXIMUM(walk->lost_until, thread->process->lost_until);

    return MAXIMUM(lost_until, thread->lost_until) > thread->since ? TRACE_STATE_UNKNOWN
                                                                   : thread->state;
}

static void count(struct trace_thread *thread, enum trace_state state, uint64_t time)
{
    if (time <= thread->counted_until)
        return;

    thread->spent[state] += time - thread->counted_until;
    thread->counted_until = time;
}

/* Unless `follows`, the new state cannot come straight after the old, so an event is missing. */
static void change(struct trace_walk *walk, struct trace_thread *thread, enum trace_state next,
                   uint64_t time, bool follows)
{
    enum trace_state past = follows ? known_state(walk, thread) : TRACE_STATE_UNKNOWN;
    struct trace_interval interval = {thread->since, MAXIMUM(time, thread->since)};

    count(thread, past, interval.end);
    if (thread->state != TRACE_STATE_UNKNOWN)
        trace_visit(walk, state_ended, thread, past, interval);
    thread->state = next;
    thread->since = interval.end;
}

static void switch_out(struct trace_walk *walk, struct trace_thread *thread,
                       const struct trace_event *event)
{
    enum trace_state next = event->detail == TRACE_REASON_PREEMPTED ? TRACE_STATE_RUNNABLE
                            : event->detail == TRACE_REASON_EXIT    ? TRACE_STATE_UNKNOWN
                                                                    : TRACE_STATE_BLOCKED;

    /* A switch-in that was worked out afterwards may have another CPU. */
    thread->cpu = event->cpu;
    change(walk, thread, next, event->time, thread->state == TRACE_STATE_RUNNING);
    thread->reason = event->detail;
}

void trace_states_apply(struct trace_walk *walk, struct trace_thread *thread,
                        const struct trace_event *event)
{
    switch (event->kind) {
    case TRACE_SWITCH_OUT:
        switch_out(walk, thread, event);
        break;
    case TRACE_SWITCH_IN:
        change(walk, thread, TRACE_STATE_RUNNING, event->time,
               thread->state != TRACE_STATE_RUNNING);
        thread->cpu = event->cpu;
        break;
    case TRACE_WAKEUP:
    case TRACE_FORK:
        if (thread->state == TRACE_STATE_BLOCKED ||
            known_state(walk, thread) == TRACE_STATE_UNKNOWN)
            change(walk, thread, TRACE_STATE_RUNNABLE, event->time, true);
        break;
    case TRACE_EXEC:
    case TRACE_EXIT:
    case TRACE_SAMPLE:
    case TRACE_PROBE:
    case TRACE_SPAN_BEGIN:
    case TRACE_SPAN_END:
        /* Only a running thread does these, which is news at the start and after a loss. */
        if (known_state(walk, thread) == TRACE_STATE_UNKNOWN && !thread->ended_at) {
            change(walk, thread, TRACE_STATE_RUNNING, event->time, true);
            thread->cpu = event->cpu;
        }
        break;
    default:
        break;
    }
}

void trace_states_close(struct trace_walk *walk, struct trace_thread *thread, uint64_t time)
{
    change(walk, thread, TRACE_STATE_UNKNOWN, time, true);
}

void trace_states_count(const struct trace_walk *walk, struct trace_thread *thread, uint64_t time)
{
    bool is_running = known_state(walk, thread) == TRACE_STATE_RUNNING;

    count(thread, is_running ? TRACE_STATE_RUNNING : TRACE_STATE_UNKNOWN, time);
}
