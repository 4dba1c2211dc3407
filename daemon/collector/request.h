/* What the front end asked the collector to sample. */
#pragma once

#include "lib/base/units.h"
#include "lib/ipc/channel.h"

/* The strings are empty when not given, and borrowed from the message. */
struct request {
    struct message message;
    uint32_t rate;
    bool shows_bpf_log;
    struct number_list pids;
    struct number_list cpus;
    const char *image;
    const char *cgroup;
};

/* Waits for it, and logs any failure. */
int request_receive(struct request *request, int socket);
