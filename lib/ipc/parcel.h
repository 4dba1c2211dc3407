/*
 * A parcel is a socket that has a file's descriptor waiting in its queue. It replaces a tenant's
 * file in code that must not block. Every close of a descriptor on FUSE waits for the server, and
 * even SIGKILL does not end that wait. exec and exit wait in the same way. A parcel can be copied,
 * sent and closed without that risk.
 */
#pragma once

/*
 * Borrows the descriptors, and never blocks. `guard` is an O_PATH descriptor of the same file, or
 * -1. The kernel counts what is in parcels against the user's RLIMIT_NOFILE, so keep few for long.
 */
int parcel_wrap(int descriptor, int guard);

/* A new descriptor that is enough for statx: the guard if there is one. Never blocks. */
int parcel_open_guard(int parcel);

/*
 * Replaces a parcel with its file, or with an error. Leaves any other descriptor alone. It first
 * waits for a guarded file's server to answer, so that a caller that gets stuck can be killed.
 */
void parcel_unwrap(int *descriptor);
