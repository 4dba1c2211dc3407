/*
 * What a front end and its collector say to each other. Times are monotonic.
 *
 * The collector sends one profile at a time. While the front end holds it, and only then, the front
 * end may make requests, each of which gets one answer. Commands need no answer, and may be sent at
 * any time. After START the front end has no privilege, so the collector trusts nothing it says.
 */
#pragma once

#include "lib/object/identity.h"

/* Changes with any message, so that programs from different builds refuse each other. */
#define COLLECTOR_PROTOCOL 3

#define SAMPLE_RATE_LIMIT 1000
#define VARIABLE_LABEL_LIMIT 16
#define INTERPRETER_LIMIT 256

enum inspector_role {
    INSPECTOR_UNWINDER,
    INSPECTOR_NAMER,
    INSPECTOR_DWARF_READER,
    INSPECTOR_ROLE_COUNT,
};

enum collector_message {
    /* struct start_request, pids, CPUs, and as strings: image, cgroup, each variable and its key.
     */
    COLLECTOR_START = 1,
    /* A struct slice_header that begins when sampling did. */
    COLLECTOR_STARTED,
    /* Nothing. The collector has told the user why. */
    COLLECTOR_FAILED,

    /* Command: samples a second, as a uint32_t. */
    COLLECTOR_SET_RATE,
    /* Command: a time at which one profile is to end and the next begin. */
    COLLECTOR_CUT,
    /* Command: a time at which the last profile is to end. */
    COLLECTOR_STOP,
    /* Command: the handle of a file that no longer holds what it did. */
    COLLECTOR_FILE_CHANGED,

    /* struct slice_header, an encoded profile, and a struct interpreter_status for each. */
    COLLECTOR_PROFILE,
    /* Request: a module's file handle. Answer: struct opened_file and a descriptor, or nothing. */
    COLLECTOR_OPEN_FILE,
    /* Request: a handle whose process's root to use, or 0, and a path. Answer: the same. */
    COLLECTOR_OPEN_DEBUG_FILE,
    /* Request: a role. Answer: a socket to a new inspector, which replaces the last in that role.
     */
    COLLECTOR_NEW_INSPECTOR,
    /* Nothing: the front end is ready for the next profile. */
    COLLECTOR_PROFILE_DONE,
    /* Nothing: there will be no more profiles. */
    COLLECTOR_FINISHED,
};

/* File handles with a fixed meaning. No handle is ever used for two files. */
enum {
    FILE_KERNEL = 1,
    FILE_VDSO,
    FILE_FIRST_OPENED,
};

struct start_request {
    uint32_t protocol;
    uint32_t rate;
    uint32_t shows_bpf_log;
    uint32_t pid_count;
    uint32_t cpu_count;
    uint32_t variable_count;
};

struct opened_file {
    struct file_identity identity;
    uint64_t has_own_root;
};

struct collector_status {
    uint64_t samples;
    uint64_t samples_finished_in_bpf;
    uint32_t rate;
    uint32_t cpus;
    uint32_t processes;
    uint32_t open_files;
    uint32_t rule_chunks;
    uint32_t collector_pid;
    uint32_t inspector_pids[INSPECTOR_ROLE_COUNT];
    uint32_t padding;
};

struct interpreter_status {
    char path[512];
    char version[31];
    uint8_t is_walked;
};

struct slice_header {
    uint64_t begin;
    uint64_t end;
    struct collector_status status;
};
