/*
 * The protocol between a front end and its collector. Times are monotonic.
 *
 * The collector sends one profile at a time. The front end may make requests only while it holds
 * that profile, and each request gets one answer. Commands get no answer, and may be sent at any
 * time. After START the front end has no privilege, so the collector trusts nothing that it says.
 */
#pragma once

#include "bpf/abi.h"
#include "lib/base/clock.h"
#include "lib/event/counts.h"
#include "lib/event/event.h"
#include "lib/gpu/status.h"
#include "lib/object/identity.h"

/* Changes with any message, so that programs from different builds refuse each other. */
#define COLLECTOR_PROTOCOL 13

#define SAMPLE_RATE_LIMIT 1000
#define VARIABLE_LABEL_LIMIT 16
#define INTERPRETER_LIMIT 256
#define LONGEST_SLICE_SECONDS 10

enum inspector_role {
    INSPECTOR_UNWINDER,
    INSPECTOR_NAMER,
    INSPECTOR_DWARF_READER,
    INSPECTOR_DECODER,
    INSPECTOR_TASK_READER,
    INSPECTOR_ROLE_COUNT,
};

/* A role may have a second inspector, for tenants whose files are slow. */
struct inspector_place {
    uint32_t role;
    uint32_t number;
};

struct stalled_file {
    struct inspector_place place;
    uint32_t handle;
};

enum collector_message {
    /*
     * struct start_request, pids, CPUs, and strings: image, cgroup, each variable and its key,
     * those of launch_settings, and each probe's text, origin and type.
     */
    COLLECTOR_START = 1,
    /* A struct slice_header that begins when sampling did. */
    COLLECTOR_STARTED,
    /* Nothing. The collector has told the user why. */
    COLLECTOR_FAILED,
    /* The same, where the user has asked for something that is not there. */
    COLLECTOR_MISTAKEN,

    /* Command: samples a second, as a uint32_t. */
    COLLECTOR_SET_RATE,
    /* Command: a time at which one profile is to end and the next begin. */
    COLLECTOR_CUT,
    /* Command: end the open profile now, without counting the waits that go on. */
    COLLECTOR_FLUSH,
    /* Command: a time at which the last profile is to end. */
    COLLECTOR_STOP,
    /* Command: the handle of a file that no longer holds what it did. */
    COLLECTOR_FILE_CHANGED,

    /* struct slice_header, its process_counts, events and their data, an encoded profile, and
     * interpreter_statuses. */
    COLLECTOR_PROFILE,
    /* Request: a module's file handle. Answer: struct opened_file and a parcel, or nothing. */
    COLLECTOR_OPEN_FILE,
    /* Request: a handle whose process's root to use, or 0, and a path. Answer: the same. */
    COLLECTOR_OPEN_DEBUG_FILE,
    /* Request: struct inspector_place. Answer: a socket to a new inspector, which replaces the
     * last. */
    COLLECTOR_NEW_INSPECTOR,
    /* Nothing: the front end is ready for the next profile. */
    COLLECTOR_PROFILE_DONE,
    /* Nothing: there will be no more profiles. */
    COLLECTOR_FINISHED,
    /* Request: struct stalled_file. Answer: a byte if its mount is known to hang, or nothing. */
    COLLECTOR_CHECK_FILE,
    /* Command: a time until which to measure `await`, even if the start request did not ask. */
    COLLECTOR_READ_TASKS,
};

/* File handles with a fixed meaning. No handle is ever used for two files. */
enum {
    FILE_VDSO = 1,
    FILE_FIRST_OPENED,
};

/*
 * How long each side remembers a handle that is not in use. A deleted file will hardly be run
 * again, and a build host makes thousands. Either time outlasts the longest window.
 */
#define KEEP_HANDLE(is_deleted) (((is_deleted) ? 120 : 600) * SECOND)

#define MEASURE_ENUMERATOR(ID, ...) MEASURE_##ID = 1 << SOURCE_##ID,

/* What the collector is to measure, apart from events. */
enum measure {
    STREAMS(MEASURE_ENUMERATOR)
    /* Each process's switches, and its count of each event. */
    MEASURE_COUNTS = 1 << SOURCE_FIRST_EVENT,
    /* Slices bring events. It needs MEASURE_WAIT, and the rest need it. */
    MEASURE_TIMELINE = MEASURE_COUNTS << 1,
    MEASURE_EVERY_WAIT = MEASURE_COUNTS << 2,
    MEASURE_INTERRUPTS = MEASURE_COUNTS << 3,
    MEASURE_QUEUED_WORK = MEASURE_COUNTS << 4,
};

/* What decides which files a command maps. Each is empty if it is not set. */
struct launch_settings {
    const char *program;
    const char *command_path;
    const char *library_path;
    const char *preloads;
};

struct start_request {
    uint32_t protocol;
    uint32_t rate;
    uint32_t shows_bpf_log;
    uint32_t pid_count;
    uint32_t cpu_count;
    uint32_t variable_count;
    uint32_t measures;
    uint32_t event_count;
    uint64_t probe_count;
    /* The one pid is a copy of the front end until its exec, and is to be left alone until then. */
    uint32_t awaits_exec;
    uint32_t lets_slices_grow;
    uint32_t bounds_inspectors;
    /* The user has a label of their own with that key. */
    uint16_t omits_cause;
    uint16_t omits_by;
    uint64_t window;
    struct event events[EVENT_LIMIT];
};

/* The tenant of the files in the host's /usr, which all share and none has chosen. */
#define HOST_TENANT 0

struct opened_file {
    struct file_identity identity;
    uint64_t has_own_root;
    /* These are not set for a debug file. The first changes when it is opened by another mount. */
    uint64_t mount;
    uint64_t tenant;
    char service[128];
};

struct collector_status {
    uint64_t samples;
    uint64_t samples_finished_in_bpf;
    uint64_t wait_threshold;
    uint32_t rate;
    uint32_t cpus;
    uint32_t processes;
    uint32_t open_files;
    uint32_t rule_chunks;
    uint32_t collector_pid;
    /* The newest in each role, and the one that it may have left to a slow tenant. */
    uint32_t inspector_pids[INSPECTOR_ROLE_COUNT];
    uint32_t older_inspector_pids[INSPECTOR_ROLE_COUNT];
    uint32_t blocked_threads;
    /* How many heap shims' buffers have ever been heard of or found. */
    uint64_t heap_buffers;
    /* Those that use CUDA, or lately did. If there are too many, those with a problem come first.
     */
    uint64_t gpu_process_count;
    struct gpu_status gpu_processes[GPU_STATUS_LIMIT];
};

struct interpreter_status {
    char path[512];
    char version[31];
    uint8_t is_walked;
    /* An enum runtime_id. */
    uint32_t runtime;
};

struct process_counts {
    uint64_t pid;
    char comm[16];
    char service[128];
    struct task_counts counts;
};

/*
 * Waits that go on are counted only where a window ends, and at each cut and the stop. So only the
 * slices from one such point to another add up to the right time off the CPU.
 */
struct slice_header {
    uint64_t begin;
    uint64_t end;
    uint32_t ends_window;
    uint32_t counted_processes;
    uint32_t event_count;
    uint32_t event_data_size;
    struct collector_status status;
};
