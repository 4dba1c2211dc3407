/* What the front end asked the collector to sample. */
#pragma once

#include "lib/base/units.h"
#include "lib/ipc/channel.h"
#include "lib/ipc/collector_messages.h"

/* The strings are empty when not given, and borrowed from the message. */
struct request {
    struct message message;
    uint32_t rate;
    bool shows_bpf_log;
    struct number_list pids;
    struct number_list cpus;
    const char *image;
    const char *cgroup;
    /* Environment variables to read, and the label that each becomes. */
    size_t variable_count;
    const char *variables[VARIABLE_LABEL_LIMIT];
    const char *variable_keys[VARIABLE_LABEL_LIMIT];
};

/* Waits for it, and logs any failure. */
int request_receive(struct request *request, int socket);
