/*
 * One event on a timeline. All kinds of event use the same record, so that the collector, the file
 * format and the sort need not know about kinds. The numbers here are stored in files, and must
 * never change.
 */
#pragma once

#include <stdint.h>

/* Each says what it does with the general members. Those that it does not name are 0. */
enum trace_kind {
    /* The thread is new to us, or has a new name. Data: its name and its process's, as strings. */
    TRACE_NAME = 0,
    /* detail: a trace_switch_reason. */
    TRACE_SWITCH_OUT = 1,
    /* detail: 1 if the kernel passed over the hook, so the time is from the thread's CPU time. */
    TRACE_SWITCH_IN = 2,
    /* The thread is the one woken. detail: a trace_waker. link: trace_link of a waking thread. */
    TRACE_WAKEUP = 3,
    /* The thread is the new one, and is runnable. link: trace_link of its parent. */
    TRACE_FORK = 4,
    /* Data: the program's path, as a string. link: the tid that the thread had before. */
    TRACE_EXEC = 5,
    /* value: the status, as wait(2) gives it. Switches may follow, the last of them for EXIT. */
    TRACE_EXIT = 6,
    /* A sample of the CPU. total, and value: its part of that. */
    TRACE_SAMPLE = 7,
    /*
     * The stack of a thread that was off the CPU for `duration` up to `time`, which may be only a
     * part of its wait. total, and value: its part of that. A brief wait also stands for those like
     * it that have no stack, so its value exceeds its duration.
     */
    TRACE_WAIT = 8,
    /*
     * Each lasts for `duration` from `time`. Data: a name, as a string. The thread is the one that
     * was interrupted, or that queued the work, or 0. A hard interrupt may lie within any of these.
     */
    TRACE_HARD_INTERRUPT = 9,
    TRACE_SOFT_INTERRUPT = 10,
    TRACE_QUEUED_WORK = 11,
    /*
     * What the thread counted in the `duration` up to its switch-out at `time`. Data: a double for
     * each of the header's counters, NAN if it has no value.
     */
    TRACE_COUNTERS = 12,
    /* link: the correlation id, which only the process makes unique. It has no CPU. */
    TRACE_GPU_LAUNCH = 13,
    /*
     * It lasts for `duration` from `time`, and has no CPU. The thread is the launching one, or 0.
     * link: as its launch's. total: its stack ends in the work's name. value: its part of that.
     * Data: a struct trace_gpu_place.
     */
    TRACE_GPU_WORK = 14,
    /*
     * detail: the probe's place in the header. Data: arguments.h. total, if it has a stack, and
     * value: its part of that.
     *
     * A span's two ends have the same process, probe and owner. The owner is `link`, such as a
     * goroutine, or if that is 0, the thread. If the ends are a function's, `duration` is the same
     * in both and says how deep the call is: larger is deeper. A span is over without an end, as by
     * an exception, once its owner begins one that is no deeper or ends one that is shallower. With
     * a depth of 0, an end closes the latest open span.
     */
    TRACE_PROBE = 15,
    TRACE_SPAN_BEGIN = 16,
    TRACE_SPAN_END = 17,
    /*
     * `value` events are missing from the `duration` that begins at `time`. Data: why, as a string.
     * The CPU and the thread are given where they are known.
     */
    TRACE_LOST = 18,
    TRACE_KIND_COUNT,
};

enum trace_switch_reason {
    /* It stays runnable. */
    TRACE_REASON_PREEMPTED = 0,
    TRACE_REASON_SLEEP = 1,
    TRACE_REASON_IO = 2,
    /* A sleep that no signal ends, other than for I/O: state D. */
    TRACE_REASON_UNINTERRUPTIBLE = 3,
    TRACE_REASON_STOPPED = 4,
    TRACE_REASON_EXIT = 5,
    TRACE_REASON_COUNT,
};

enum trace_waker {
    TRACE_WAKER_THREAD = 0,
    /* A hard or soft interrupt, such as a timer's. */
    TRACE_WAKER_INTERRUPT = 1,
    /* A thread that is not traced. */
    TRACE_WAKER_OUTSIDE = 2,
    /* This kernel does not show whether it was an interrupt. */
    TRACE_WAKER_UNKNOWN = 3,
};

#define TRACE_NO_CPU UINT16_MAX

struct trace_event {
    /* Monotonic nanoseconds. */
    uint64_t time;
    uint64_t duration;
    uint64_t value;
    uint64_t link;
    uint32_t pid;
    uint32_t tid;
    /* An index into the totals of its chunk's profile, which give its stack and labels, or 0. */
    uint32_t total;
    /* Where its chunk keeps its data, or 0. */
    uint32_t data;
    uint32_t detail;
    uint16_t cpu;
    uint16_t kind;
};

struct trace_gpu_place {
    /* 0 if its launch was not seen. A device's clock may put the work a little before this. */
    uint64_t launched_at;
    uint32_t device;
    uint32_t stream;
};

static inline uint64_t trace_link(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}
