/* The records and map values that the BPF programs share with the collector. */
#pragma once

#include "lib/event/counts.h"
#include "lib/probe/site.h"
#include "lib/profile/streams.h"
#include "lib/runtime/stepper.h"
#include "lib/runtime/watch.h"
#include "lib/trace/event.h"
#include "lib/unwind/rule.h"
#include "lib/unwind/state.h"

#define COMM_SIZE 16
#define IMAGE_NAME_SIZE 256
#define KERNEL_FRAME_LIMIT 1024
#define KERNEL_NAME_SIZE 1024

/* A walk that BPF cannot finish sends at most this much of the stack. */
#define STACK_COPY_PAGES 64
/* Of those, how many come from the top of a stack that is too large to copy. */
#define STACK_TOP_PAGES 4

#define WALK_TABLE_LIMIT 8192
#define WALK_MAPPING_LIMIT 110
#define MOVE_RING_SIZE (128U << 10)
#define TARGET_LIMIT 65536
#define LOST_PROCESS_LIMIT 4096
#define COUNTED_PROCESS_LIMIT 32768
/* For each CPU, in each of two epochs. */
#define QUICK_ENTRY_COUNT 8
#define SHORT_STEP_BITS (HISTOGRAM_FIRST_BIT - HISTOGRAM_STEP_BITS)
#define SHORT_STEP_COUNT 256
#define CPU_LIMIT 8192

/* Losses are counted for each span of about a quarter of a second. */
#define LOST_SPAN_SHIFT 28

#define RUNTIME_PROCESS_LIMIT 4096
#define SENT_FUNCTION_LIMIT 65536

#define PROBE_CONTEXT_LIMIT 32
/* A string, a byte to show that it was cut, and a terminator, in whole words. */
#define PROBE_VALUE_LIMIT (PROBE_STRING_LIMIT + 8)
#define PROBE_DATA_LIMIT (PROBE_ARGUMENT_LIMIT * PROBE_VALUE_LIMIT)

/* The kernel gives these no cookie, or ties them to one function, so each probe has a program. */
enum direct_kind {
    DIRECT_RAW_TRACEPOINT,
    DIRECT_BPF_ENTRY,
    DIRECT_BPF_RETURN,
    DIRECT_KIND_COUNT,
};

#define DIRECT_PROGRAM_LIMIT 8

enum target_kind {
    TARGET_ALL,
    /* The processes in the `targets` map, which their children join. */
    TARGET_LISTED,
    TARGET_CGROUP,
};

/* A stream for which BPF captures no stacks gets no number of its own. Do not use its name. */
#define CAPTURE_ENUMERATOR(ID, type, unit, source, captures, ...) \
    CAPTURE_##ID, CAPTURE_LAST_TO_##ID = CAPTURE_##ID - !(captures),

/*
 * One capture can interrupt another on its CPU, so each context has its own scratch space. The
 * kernel never lets two programs of one context overlap. Those of probes come after these.
 */
enum capture_context {
    STREAMS(CAPTURE_ENUMERATOR) CAPTURE_ITERATOR,
    CAPTURE_CONTEXT_COUNT,
    /* Other perf events share the timer's. */
    CAPTURE_EVENT = CAPTURE_CPU,
};

_Static_assert(CAPTURE_EVENT == 0, "it may be the only one with scratch space");

#define SOURCE_ENUMERATOR(ID, ...) SOURCE_##ID,

/* What a sample measures. */
enum sample_source {
    STREAMS(SOURCE_ENUMERATOR) SOURCE_FIRST_EVENT,
    SOURCE_FIRST_PROBE = SOURCE_FIRST_EVENT + EVENT_LIMIT,
    SOURCE_LIMIT = SOURCE_FIRST_PROBE + PROBE_LIMIT,
};

/* Fixed before the programs are loaded. */
struct sampler_settings {
    uint32_t pid_namespace;
    uint32_t target_kind;
    uint32_t ring_size;
    uint32_t rule_words;
    uint32_t event_count;
    /* A bit for each event that counts minor page faults, and for each that counts major ones. */
    uint16_t minor_fault_events;
    uint16_t major_fault_events;
    uint64_t cgroup_id;
    /* A process that joins the targets at its exec, or 0. */
    uint64_t command_pid;

    bool takes_cpu;
    bool takes_waits;
    bool takes_wakers;
    bool takes_counts;
    bool takes_timeline;
    bool excludes_cpus;
    bool has_breakpoints;
    bool has_kernel_returns;
    bool probes_take_stacks;
    bool reads_counter_times;
    bool follows_mappings;
    /* The kernel has PREEMPT_RT. */
    bool is_realtime;

    /* A bit for each runtime whose stepper is loaded. See bpf/capture/twins.h. */
    uint32_t steppers;
    /* For each CPU. 0 if there are no probes. */
    uint32_t probe_context_count;
    uint32_t collector_pid;
    uint32_t front_end_pid;

    /* From a CPU's run queue to its preemption count, and where that counts hard interrupts, or 0.
     */
    int64_t preemption_count_offset;
    uint32_t hard_interrupt_bit;
    /* From a CPU's run queue to KVM's count of the time stolen from it, or 0. */
    int64_t steal_offset;

    /* A process that executes this program joins the targets. The inode is 0 for a bare name. */
    uint32_t image_name_length;
    uint64_t image_inode;
    char image_name[IMAGE_NAME_SIZE];

    /* For an event that the kernel reports every time, the samples a second to keep on a CPU. */
    uint32_t thinned_rates[EVENT_LIMIT];
    /* The histogram's bucket for each short duration, to save working it out at every switch. */
    uint8_t short_buckets[SHORT_STEP_COUNT];
    /* A bit for each CPU. */
    uint8_t excluded_cpus[CPU_LIMIT / 8];
};

/* The collector changes these as it goes. */
struct sampler_controls {
    /* Nanoseconds between timer samples. */
    uint64_t cpu_period;
    /* A wait this long is always taken, and shorter ones in proportion. */
    uint64_t wait_threshold;
    /* Every wait that was under way at this time is known. 0 until switches are to be followed. */
    uint64_t known_until;
    /* For the iterator: it claims waits up to this time, or lists those that are this long. */
    uint64_t claim_until;
    uint64_t listing_threshold;
    /* It lists only the waits of processes that have a stepper. */
    uint64_t lists_only_stepped;
    /* Which set of counts is being filled. */
    uint64_t count_epoch;
    /* A task that started after this has only inherited its probes. BPF clears it when such a task
     * passes them on. */
    uint64_t first_generation_until;
    uint64_t counting_since;
    /* How many times a process has been given a struct watch. */
    uint64_t watch_count;
};

enum ring_refusal {
    RING_FULL,
    /* There was room, but an NMI could not wait for the lock. */
    RING_BUSY,
    RING_REFUSAL_COUNT,
};

struct lost_amount {
    /* The time of the first lost sample. */
    uint64_t time;
    uint64_t count;
    uint64_t value;
};

struct lost_process {
    uint32_t span;
    uint16_t source;
    uint16_t refusal;
    uint32_t pid;
    uint32_t user;
    char comm[COMM_SIZE];
};

/* The timeline events that one CPU has lost. */
struct lost_events {
    uint64_t first;
    uint64_t last;
    uint64_t count;
};

/* These counters only ever increase. */
struct sampler_counters {
    struct lost_amount refused[RING_REFUSAL_COUNT][SOURCE_LIMIT];
    uint64_t target_table_full;
    uint64_t switches_missed;
    uint64_t waits_taken;
    /* Entries that have been added to the hash of counts. */
    uint64_t counts_hashed;
    uint64_t events_lost;
    uint64_t heap_shims_unheard;
};

/* Tells one run of one program from any other that has had the same pid. */
struct process_stamp {
    uint64_t start_time;
    uint64_t exec_count;
};

struct walk_mapping {
    uint64_t begin;
    uint64_t end;
    /* An address less this is its offset in the file. */
    uint64_t bias;
    /* All of a process's anonymous code shares one handle, and has no bias. */
    uint32_t file;
    uint32_t is_anonymous;
};

#define OUTLINE_RANGE_LIMIT 16

/* Covers all of a process's code, and perhaps more. The ranges ascend. */
struct code_outline {
    uint64_t count;
    struct outline_range {
        uint64_t begin;
        uint64_t end;
    } ranges[OUTLINE_RANGE_LIMIT];
};

/* The mappings of one process that its samples have met so far, in ascending order. */
struct walk_table {
    /* Unique to each version of each table, and increasing. */
    uint64_t generation;
    struct process_stamp stamp;
    /* The table reflects everything that the process had mapped by this time. */
    uint64_t known_until;
    /* Of the process's runtime_stepper, or 0 if it has none. */
    uint64_t stepper_mark;
    struct loop_hints hints;
    uint64_t count;
    struct walk_mapping mappings[WALK_MAPPING_LIMIT];
    /* Empty unless one of those is anonymous. It tells which words cannot be return addresses. */
    struct code_outline outline;
};

/* Code as mremap has left it. These have a ring of their own, which is read with perf's records. */
struct move_record {
    uint32_t pid;
    uint32_t is_anonymous;
    uint64_t begin;
    uint64_t end;
    /* The address that the call was given. This may be another mapping, which the call has split.
     */
    uint64_t source;
    uint64_t page_offset;
    /* In the kernel's own encoding. */
    uint64_t device;
    uint64_t inode;
    uint64_t time;
};

/* A process's runtimes. The marks after the last are 0. */
struct runtime_list {
    uint64_t marks[RUNTIME_ATTACHMENT_LIMIT];
};

/* With a `pid` of 0, it is for every process of the lineage that has no list of its own. */
struct runtime_list_key {
    uint64_t lineage;
    uint64_t pid;
};

struct runtime_process_key {
    uint64_t lineage;
    uint64_t mark;
};

struct chunk_key {
    uint32_t file;
    uint32_t number;
};

struct chunk_place {
    uint32_t first_word;
    uint32_t row_count;
};

/* The extra words let the verifier see that a rule at any masked index is in bounds. */
#define RULE_POOL_SIZE(words) (((words) + RULE_WORDS) * sizeof(uint32_t))

/* Each record in the ring begins with one of these, as a uint64_t. */
enum record_type {
    RECORD_SAMPLE,
    RECORD_FUNCTION,
    RECORD_SHIM,
    RECORD_HEAP_SHIM,
    RECORD_EVENT,
    RECORD_PROBE,
    /* A probe_hit that found no scratch space, and so has neither arguments nor a stack. */
    RECORD_CROWDED_PROBE,
    /* Nothing follows. It wakes the collector once `first_generation_until` has been cleared. */
    RECORD_SECOND_GENERATION,
};

/* Followed by its arguments, each in whole words. One that has a stack is a part of its sample. */
struct probe_hit {
    uint64_t type;
    /* Without its kind and its detail, which the site gives. */
    struct trace_event event;
    uint32_t site;
    uint32_t size;
    union {
        /* 0 for one that could not be read. */
        uint16_t sizes[PROBE_ARGUMENT_LIMIT];
        /* If it was crowded out. */
        char comm[COMM_SIZE];
    };
};

/* Followed by its data. For TRACE_COUNTERS, that is a struct event_count for each event. */
struct event_record {
    uint64_t type;
    struct trace_event event;
};

enum sample_flag {
    /* Without this the sample is kernel-only: a kernel thread, or a task in execve or exit. */
    SAMPLE_HAS_USER_STACK = 1,
    SAMPLE_32_BIT = 2,
    SAMPLE_IN_KERNEL = 4,
    SAMPLE_KERNEL_THREAD = 8,
    /* There is a user stack, but the task had gone on before it could be read. */
    SAMPLE_MISSED_USER_STACK = 32,
    /* The wait of a new thread for its first turn. */
    SAMPLE_NEW_THREAD = 64,
    /* A wait whose end the hook did not see. It has no stack. */
    SAMPLE_UNSEEN = 128,
    /* A zero-weight sample, sent only so that the collector learns of its process. */
    SAMPLE_INTRODUCTION = 256,
    /* After its innermost kernel frame, or 0, comes the stack of an interrupt on top of it. */
    SAMPLE_RETAKEN = 512,
    /* CPU time that the timer missed in a thread's brief turns. It has no stack. */
    SAMPLE_MADE_UP = 1024,
    /* A step through generated code relied on the walk table's outline. */
    SAMPLE_USED_OUTLINE = 2048,
    /* It has a stepped frame that the collector cannot name yet. */
    SAMPLE_HAS_NEW_CODE = 1 << 14,
    /* BPF did not use the process's walk table, because code has been mapped since that was made.
     */
    SAMPLE_TABLE_OUTDATED = 1 << 15,
    /* An OpenMP worker's sample. Its CPU's next sample is its origin, unless that was dropped. */
    SAMPLE_HAS_ORIGIN = 1 << 28,
    /* The stacks of a worker's leader, taken at the time of the worker's sample. It has no value.
     */
    SAMPLE_ORIGIN = 1 << 29,
    /*
     * An origin with no native frames. Its copy has the pages of the listed_pages whose version is
     * in `stack_top_address`. If that is 0, it has the stack from `stack_address` up.
     */
    SAMPLE_LISTED_PAGES = 1 << 30,
};

enum wait_state {
    WAIT_SLEEP,
    WAIT_IO,
    WAIT_RUNNABLE,
    /* On a virtual CPU that the hypervisor was not running. The timer samples this. */
    WAIT_STOLEN,
    WAIT_STATE_COUNT,
};

/* What BPF has seen of the cause of a wait. */
enum wait_sign {
    SIGN_FUTEX = 1,
    /* It is in a call such as poll, with no descriptor to wait for. */
    SIGN_EMPTY_POLL = 2,
    /* It lost its CPU without going to sleep. */
    SIGN_PREEMPTED = 4,
    /* It is for an interpreter's global lock. */
    SIGN_LOCK = 8,
    /* Its wake-up stands for samples of that lock's holder. */
    SIGN_HOLDER_SAMPLED = 16,
    /* This is not a wait, but such a sample. */
    SIGN_HOLDER = 32,
    /* A garbage collector paused the process during it. */
    SIGN_COLLECTION = 64,
    /* Its start was not watched, and it ended with the thread being handed a queued lock. */
    SIGN_HANDED_LOCK = 128,
    /* It will end only when the thread is handed a queued lock. See bpf/sched/ready_threads.h. */
    SIGN_PARKED = 256,
    /* From `wanted_since` on, it was for that lock. */
    SIGN_MADE_READY = 512,
    /* The bits from this one up are the `parts` of the process's watch, as of its start. */
    SIGN_WATCHED = 1024,
};

/* A rival is one of these, or a pid. */
#define RIVAL_NONE 0U
#define RIVAL_OUTSIDE (1U << 30)
/* Added to a pid. */
#define RIVAL_KERNEL_THREAD (1U << 31)

/* One stretch of a thread's time off the CPU. */
struct wait_span {
    /* With the tid, tells this wait from any other. */
    uint64_t id;
    /* What came before has been claimed. */
    uint64_t begin;
    /* Until it ended, it spent this much on a run queue, and before that was in `state`. */
    uint64_t runnable_time;
    /* What its waker's sample stands for, or 0 if none was taken. */
    uint64_t wakeup_value;
    /* With SIGN_MADE_READY, that is for the first part. This is the same for the lock's holder. */
    uint64_t held_value;
    /* If it is not 0, it pairs a wait with its waker, in place of the tid and the id. */
    uint64_t waker;
    uint32_t tid;
    uint16_t state;

    /* Of enum wait_sign. */
    uint16_t signs;
    /* Tells a process's locks apart, in a sample of a holder and in a wait that wants one. */
    uint32_t lock;
    /* Who had the CPU while it was on a run queue. Until this time, it was throttled instead. */
    uint32_t rival;
    uint64_t throttled_until;
    union {
        /* With SIGN_FUTEX, its address. */
        uint64_t futex;
        /*
         * With SIGN_HOLDER_SAMPLED instead, when the first of a run of timed waits began. With
         * SIGN_MADE_READY, when the thread was.
         */
        uint64_t wanted_since;
        /* With SIGN_HOLDER, what the sample stands for. */
        uint64_t held_time;
        /* In a waker's sample with a `waker`, how many waits will ask for it. */
        uint64_t woken_count;
    };
};

enum watch_part {
    WATCH_SHARED_LOCK = 1,
    WATCH_QUEUED_LOCK = 2,
    WATCH_COLLECTOR = 4,
    /* Threads are parked on the queued lock. */
    WATCH_PARKING = 8,
};

/* The state of bpf/sched/watches.h for one process. The collector sets only the first three. */
struct watch {
    struct runtime_watch runtime;
    uint64_t key;
    /* Of enum watch_part. */
    uint32_t parts;

    uint32_t collection_count;
    /* When a collection was last seen. */
    uint64_t collected_at;
    /* The offsets of a queued lock's holder and list in their group, or 0 until they are found. */
    uint32_t group_holder;
    uint32_t group_list;
    /* The address of the group numbered 1, or 0. */
    uint64_t first_group;
};

static inline uint64_t watch_key(uint32_t pid, uint64_t start_time, uint64_t exec_count)
{
    return hash_mix(hash_mix(start_time, exec_count), pid);
}

/* The iterator's claim on a wait that is still going on: nothing else will count it. */
struct wait_claim {
    struct wait_span span;
    uint32_t pid;
    uint32_t user;
    char comm[COMM_SIZE];
};

struct task_identity {
    struct process_stamp stamp;
    /* Changes when the process moves to another cgroup, of either version. */
    uint64_t cgroup_token;
    uint32_t pid;
    uint32_t tid;
    char comm[COMM_SIZE];
    char thread[COMM_SIZE];
    /* The real user of the process. */
    uint32_t user;
    uint32_t padding;
};

/*
 * A stand-in for a task's tenant until its process has been looked up. It prefers the user to the
 * cgroup, because a user may create any number of cgroups.
 */
static inline uint64_t task_tenant(const struct task_identity *task)
{
    return task->user ?: task->cgroup_token;
}

#define SHIM_THREAD_NAME "smolder-gpu"

#define HEAP_SHIM_SIGNATURE 0x706165682d6c6f73ULL

/* A GPU shim's thread has made itself known, or a heap shim has a new buffer. */
struct shim_record {
    uint64_t type;
    uint64_t time;
    struct task_identity task;
    /* Where that buffer is, as lib/heap/layout.h says. */
    uint64_t place;
};

struct count_key {
    uint32_t pid;
    uint16_t cpu;
    uint8_t exec_count;
    uint8_t epoch;
};

struct count_entry {
    struct count_key key;
    uint64_t time;
    struct task_identity task;
    uint64_t flags;
    struct task_counts counts;
};

/*
 * Followed by kernel addresses, native frames, each runtime_chain, the stepped frames, the frames
 * of each chain in turn, any probe_hit, and the stack. Frames are leaf first.
 */
struct sample_record {
    uint64_t type;
    uint64_t time;
    uint64_t value;
    uint32_t source;
    uint32_t cpu;
    /* For a wait, which ended at `time`, and for its waker. */
    struct wait_span wait;
    /* CPU time that the timer missed just after waits such as this one. */
    uint64_t resuming_time;
    /* Its pid is 0 for a waker that is no target, which has only kernel frames. */
    struct task_identity task;
    uint32_t flags;
    uint32_t kernel_frame_count;
    uint32_t user_frame_count;
    /* An enum unwind_status: how the walk ended, in `state`. */
    uint32_t status;
    /* Of the walk table that was used, or 0. */
    uint64_t generation;
    struct unwind_state state;

    /* Of the address space: a fork keeps it and an exec changes it. */
    uint64_t lineage;
    union {
        /* Only in the iterator's listing: the thread's pthread_self(). */
        uint64_t thread_pointer;
        /* Only for an OpenMP leader: its region's pointer into its stack, or 0. */
        uint64_t region_argument;
    };
    /* With a `region_argument`: the region's function, or 0 if the runtime does not keep it. */
    uint64_t region_function;
    uint16_t chain_count;
    uint16_t stepped_frame_count;
    uint32_t runtime_frame_count;

    uint64_t probe_size;
    uint64_t stack_address;
    /* If it is not 0, the last STACK_TOP_PAGES of the copy are from here. */
    uint64_t stack_top_address;
    uint64_t stack_page_count;
    uint64_t readable_pages;
};

_Static_assert(sizeof(struct unwind_rule) == 24, "BPF and the host must agree");
_Static_assert(sizeof(struct sample_record) == 432, "BPF and the host must agree");
_Static_assert(sizeof(struct walk_table) <= 4000, "a table and its hash entry should fit a page");
_Static_assert(STACK_COPY_PAGES <= 64, "readable_pages has a bit for each");
