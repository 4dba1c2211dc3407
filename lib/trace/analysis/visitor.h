/*
 * The threads and spans that a walk (walk.h) tracks, and the callbacks through which it reports
 * them.
 */
#pragma once

#include "lib/base/hash/map.h"
#include "lib/trace/analysis/selection.h"
#include "lib/trace/file/reader.h"

#define TRACE_THREAD_LIMIT 1000000
#define TRACE_COMM_SIZE 64

enum trace_state {
    TRACE_STATE_UNKNOWN,
    TRACE_STATE_RUNNING,
    TRACE_STATE_RUNNABLE,
    TRACE_STATE_BLOCKED,
    TRACE_STATE_COUNT,
};

/* A thread or a goroutine, as the owner of spans. */
struct trace_owner {
    /* The innermost open span of each probe that has one. */
    VECTOR(struct trace_span *) innermost;
    uint64_t link;
    uint64_t latest;
};

struct trace_process {
    uint32_t pid;
    char name[TRACE_COMM_SIZE];
    size_t thread_count;
    size_t live_count;
    uint64_t lost_until;
    /* Of struct trace_owner, by link. */
    struct map owners;
    /* The visitor's. */
    void *notes;
};

struct trace_thread {
    struct trace_process *process;
    uint32_t tid;
    /* Unlike the tid, it is never reused. */
    uint64_t serial;
    char name[TRACE_COMM_SIZE];

    enum trace_state state;
    uint64_t since;
    /* Why it last left a CPU, and which it last had. */
    uint32_t reason;
    uint16_t cpu;
    uint64_t lost_until;
    /* 0 while it lives. */
    uint64_t ended_at;

    /* The time in each state up to `counted_until`. */
    uint64_t spent[TRACE_STATE_COUNT];
    uint64_t counted_until;

    struct trace_owner owner;
    /* The visitor's. */
    void *notes;
};

struct trace_span {
    struct trace_interval interval;
    /* Once it has closed, they add up to its length. */
    uint64_t spent[TRACE_STATE_COUNT];
    uint32_t probe;
    /* The thread that began it. */
    uint32_t tid;
    uint64_t thread_serial;
    char thread_name[TRACE_COMM_SIZE];
    struct trace_process *process;
    /* Its goroutine, or 0. */
    uint64_t link;
    /* Of both ends. One of the end's that has the name of one of the beginning's is end_NAME. */
    struct buffer arguments;

    /* Otherwise it was left, as by an exception, and its end is when that became known. */
    bool is_finished;
    /* Events were lost meanwhile, so its ends might be those of two spans. */
    bool has_losses;
    /* A span of another probe began within it and goes on. */
    bool is_crossed;

    /* The open span of the same probe and owner that it lies within. */
    struct trace_span *outer;
    uint64_t serial;
    uint64_t depth;
    /* The visitor's. */
    uint64_t notes[3];
};

/* Any function may be NULL. Each span that opens also closes, and each thread and process goes. */
struct trace_visitor {
    void *context;
    void (*begin_stretch)(void *context, const struct trace_stretch *stretch);
    /* After whatever the event causes. An event of no process has no thread. */
    void (*event)(void *context, const struct trace_event *event, struct trace_thread *thread);
    /* The thread's other members are still those of the state that has ended. */
    void (*state_ended)(void *context, struct trace_thread *thread, enum trace_state state,
                        struct trace_interval interval);
    void (*span_opened)(void *context, struct trace_span *span, const struct trace_event *event);
    /* `thread` is the one that closed it, which for a span with no link is its own. */
    void (*span_closed)(void *context, struct trace_span *span, struct trace_thread *thread);
    void (*thread_gone)(void *context, struct trace_thread *thread);
    void (*process_gone)(void *context, struct trace_process *process);
};

/* Set the first two members, and zero the rest. */
struct trace_walk {
    struct trace_reader *reader;
    struct trace_visitor visitor;
    /* A visitor sets it to end the walk early. */
    int error;

    const struct trace_stretch *stretch;
    /* By tid and by pid. */
    struct map threads;
    struct map processes;
    uint64_t serial;
    uint64_t lost_until;
    size_t open_span_bytes;
    /* The ends whose beginning is not in the trace. */
    uint64_t stray_ends;
};

#define trace_visit(walk, function, ...) \
    do { \
        if ((walk)->visitor.function) \
            (walk)->visitor.function((walk)->visitor.context, __VA_ARGS__); \
    } while (0)
