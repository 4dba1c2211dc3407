/*
 * The result of opening a tenant's file, which a worker passes to the main thread's table
 * (files.h).
 */
#pragma once

#include "lib/object/identity.h"

struct opening {
    /* Or the error. */
    int descriptor;
    /* The root directory of the process, or negative if that is ours. */
    int root;
    struct file_identity identity;
    /* Stands for the mounts that those two keep busy. 0 for the host's / and /usr, which stay. */
    uint64_t mount;
    /* The descriptor is of a parcel (lib/ipc/parcel.h), or of a copy in memory. */
    bool is_parcel;
    bool is_copy;
};

#define NO_OPENING ((struct opening){.descriptor = -1, .root = -1})

/* For a worker, once the descriptors are set. Finds the mount, and wraps a file on FUSE if it may.
 */
void opening_complete(struct opening *opening, bool may_wrap);

/* For a worker. Wraps the file wherever it is. */
void opening_wrap(struct opening *opening);
