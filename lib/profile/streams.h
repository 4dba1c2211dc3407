/*
 * The table of built-in streams, which users ask for with --type. The streams of events and probes
 * are not listed, because users name those. This header contains no code, so that BPF can include
 * it.
 */
#pragma once

#define PROFILE_UNIT_TIME "nanoseconds"
#define PROFILE_UNIT_COUNT "count"
#define PROFILE_UNIT_BYTES "bytes"

#define PROFILE_TYPE_CPU "cpu"
#define PROFILE_TYPE_OFFCPU "offcpu"
#define PROFILE_TYPE_WAKEUP "wakeup"
#define PROFILE_TYPE_AWAIT "await"
#define PROFILE_TYPE_GPU "gpu"
#define PROFILE_TYPE_GPU_IDLE "gpu_idle"
#define PROFILE_TYPE_ALLOC "alloc"
#define PROFILE_TYPE_HEAP "heap"
#define PROFILE_TYPE_LAST_HEAP "last_heap"
#define PROFILE_TYPE_RSS "rss"
/* No source fills it. profile_select makes it of `cpu` and `offcpu`. */
#define PROFILE_TYPE_WALL "wall"

/*
 * X(ID, type, unit, source, captures, follows_rate, needs, help). A row defines SOURCE_ID, which
 * tags its samples, and MEASURE_ID, its bit in a request.
 *
 * `source` names the collector's struct source that fills it. `captures` says that BPF takes its
 * stacks, in the context CAPTURE_ID. `follows_rate` says that its period is that of --hz, and
 * `needs` is what must be measured with it. `help` describes it in --help.
 */
#define STREAMS(X) \
    X(CPU, PROFILE_TYPE_CPU, PROFILE_UNIT_TIME, cpu_source, true, true, 0, \
      "time spent running on a CPU") \
    /* Its context is in use from a task's switch-in until that has resumed. */ \
    X(WAIT, PROFILE_TYPE_OFFCPU, PROFILE_UNIT_TIME, waits_source, true, true, 0, \
      "time spent waiting, such as for I/O, a lock or a free CPU") \
    /* The stack of whatever ended a wait. It comes before the sample of that wait. Samples of \
     * the CPU are what show who holds an interpreter's lock. */ \
    X(WAKER, PROFILE_TYPE_WAKEUP, PROFILE_UNIT_TIME, waits_source, true, true, \
      MEASURE_WAIT | MEASURE_CPU, \
      "time spent waiting, with the stack of the thread that ended the wait") \
    /* Samples of the CPU are what show that a process uses CUDA without the shim. */ \
    X(GPU, PROFILE_TYPE_GPU, PROFILE_UNIT_TIME, gpu_source, false, false, MEASURE_CPU, \
      "time that GPU work took, under the stack that launched it") \
    X(GPU_IDLE, PROFILE_TYPE_GPU_IDLE, PROFILE_UNIT_TIME, gpu_source, false, false, \
      MEASURE_GPU | MEASURE_CPU | MEASURE_WAIT, \
      "time in which a GPU had no work, by what the launching thread was doing") \
    X(AWAIT, PROFILE_TYPE_AWAIT, PROFILE_UNIT_TIME, tasks_source, false, false, 0, \
      "time for which asyncio tasks and goroutines were suspended, under their own stacks") \
    /* In these three a total's count is of allocated blocks, not of samples. */ \
    X(ALLOC, PROFILE_TYPE_ALLOC, PROFILE_UNIT_BYTES, heap_source, false, false, 0, \
      "memory that was allocated, whether or not it was freed") \
    X(HEAP, PROFILE_TYPE_HEAP, PROFILE_UNIT_BYTES, heap_source, false, false, 0, \
      "memory that was still allocated at the end") \
    X(LAST_HEAP, PROFILE_TYPE_LAST_HEAP, PROFILE_UNIT_BYTES, heap_source, false, false, 0, \
      "memory that each process still had allocated when it ended") \
    /* A total's count is of processes. */ \
    X(RSS, PROFILE_TYPE_RSS, PROFILE_UNIT_BYTES, resident_source, false, false, 0, \
      "memory that each process had resident at the end, with no stacks")
