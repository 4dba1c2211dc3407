/* Names the service that had the CPU while a thread waited for it. Main thread only. */
#pragma once

#include "daemon/collector/pipeline/source.h"

struct rival {
    /* NULL if the CPU was idle. It is borrowed from the process table, until that next changes. */
    const char *service;
    /* It is not known to belong to the waiter's user. */
    bool is_other_user;
};

/* What a wait's sample needs as its `bystander` to have the rival's name read, or NULL. */
struct stacks *rivals_prepare(const struct processes *processes, const struct sample_record *wait);

/* `time` is when the wait ended or was claimed, and `user` is the waiter's. */
struct rival rivals_name(const struct processes *processes, const struct wait_span *wait,
                         uint64_t time, uint32_t user);
