/*
 * Closes tenants' descriptors on worker threads, because a close can wait for the file's server.
 * Descriptors go in batches, one for each device and tenant, so a hung device delays only its own
 * files. Main thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"

struct closing {
    int descriptor;
    uint64_t device;
    uint64_t tenant;
    /* Unless 0, the owner is told if this file has been deleted. */
    uint32_t handle;
    bool is_parcel;
    bool is_deleted;
};

struct closing_list {
    VECTOR_FIELDS(struct closing);
};

/* Set the first three fields, and zero the rest. */
struct closer {
    struct workers *workers;
    void (*note_deleted)(void *context, uint32_t handle);
    void *context;
    struct closing_list pending;
};

/* Takes the descriptor, unless it is negative. It is closed by the next flush at the latest. */
void closer_add(struct closer *closer, struct closing closing);

void closer_flush(struct closer *closer);
