/* Receives and holds the front end's start request, which says what the collector is to sample. */
#pragma once

#include "bpf/abi.h"
#include "lib/base/input/units.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/collector_messages.h"
#include "lib/probe/list.h"

/* The strings are empty when not given, and borrowed from the message. */
struct request {
    struct message message;
    uint32_t rate;
    bool shows_bpf_log;
    bool awaits_exec;
    bool lets_slices_grow;
    bool bounds_inspectors;
    bool omits_cause;
    bool omits_by;
    /* Of enum measure. */
    uint32_t measures;
    uint64_t window;
    size_t event_count;
    struct event events[EVENT_LIMIT];
    struct number_list pids;
    struct number_list cpus;
    const char *image;
    const char *cgroup;
    /* Environment variables to read, and the label that each becomes. */
    size_t variable_count;
    const char *variables[VARIABLE_LABEL_LIMIT];
    const char *variable_keys[VARIABLE_LABEL_LIMIT];
    struct launch_settings launch;
    struct probe_list probes;
};

/* Waits for it, and logs one that it cannot read. */
int request_receive(struct request *request, int socket);

bool request_is_whole_host(const struct request *request);
