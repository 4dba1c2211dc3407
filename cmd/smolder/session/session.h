/*
 * The steps shared by every command that profiles a target. A session starts the target's command
 * and a capture, gives up root, and passes each slice to its client. It stops when the target ends,
 * the duration passes or a signal arrives, and then works out the exit status.
 */
#pragma once

#include "cmd/smolder/session/recording.h"
#include "lib/base/input/options.h"

#define SESSION_TARGET_USAGE "(-p LIST | --cgroup PATH | --image NAME | -a | -- COMMAND [ARG]...)"

struct session_settings {
    struct capture_settings capture;
    bool is_whole_host;
    /* Ends with NULL. NULL if the target is not a command. */
    char **command;
    /* 0 for no limit. */
    uint64_t duration;
    /* The user asked for a result on standard output, so a command must keep off it. */
    bool reserves_standard_output;
};

const char *session_set_duration_option(void *duration, const char *value);

/* The options that choose a target, for settings that begin with a struct session_settings. */
/* clang-format off */
#define SESSION_MEMBER(name) offsetof(struct session_settings, name)
#define SESSION_OPTIONS \
    {"pid", 'p', "LIST", "profile the processes with these pids", capture_set_pids_option, NULL, \
     SESSION_MEMBER(capture.pids)}, \
    {"cgroup", 0, "PATH", "profile this cgroup and the cgroups below it", options_set_text, \
     NULL, SESSION_MEMBER(capture.cgroup)}, \
    {"image", 0, "NAME", "profile every process that runs this program, now or later", \
     options_set_text, NULL, SESSION_MEMBER(capture.image)}, \
    {"all", 'a', NULL, "profile every process on the host", options_set_flag, NULL, \
     SESSION_MEMBER(is_whole_host)}, \
    {"cpus", 'c', "LIST", "profile only on these CPUs, such as 0,10,60-65", \
     capture_set_cpus_option, NULL, SESSION_MEMBER(capture.cpus)}, \
    {"duration", 'd', "DURATION", "stop after this long, and send SIGTERM to COMMAND", \
     session_set_duration_option, NULL, SESSION_MEMBER(duration)}
#define SESSION_PROBE_OPTION \
    {"probe", 0, "DEFINITION", "add a probe, or with @FILE every probe in FILE; may be repeated", \
     capture_set_probe_option, NULL, SESSION_MEMBER(capture)}
/* clang-format on */

/* Each gets the context. Only `receive` runs on another thread, and never beside the others. */
struct session_client {
    void *context;
    /* Without root, and before the command runs. Logs any failure. */
    int (*prepare)(void *context);
    void (*receive)(void *context, const struct capture_slice *slice);
    /* Writes the results. Returns false if that failed. */
    bool (*finish)(void *context, struct recording *recording);
    /* Unless NULL, `receive` may set this to end the recording. */
    const int *error;
};

/* Call after the options, with the arguments that are left. Logs any failure. */
int session_settings_finish(struct session_settings *settings, char **rest);

/* Returns the exit status. */
int session_run(struct session_settings *settings, const struct session_client *client);
