/*
 * Reads a mapped file whose file system refuses root, as a user's FUSE mount does. A short-lived
 * reader process becomes that user and copies the file into memory. The mount's owner controls what
 * every call on the mount does. So no privileged process holds the file open, and the reader can be
 * killed.
 */
#pragma once

#include "daemon/collector/process/spawner.h"
#include "lib/base/vector.h"
#include "lib/object/identity.h"
#include "lib/proc/opener.h"

/* The collector's own program, when it is started under this name. */
#define USER_READER_NAME "smolder-reader"

struct user_read {
    /* The largest file to copy. */
    uint64_t size_limit;
    /* Files that need no copy. */
    VECTOR(struct file_identity) held;

    struct file_identity identity;
    /* The copy, which has the file's size and modification time, or -1 if the file is held. */
    int descriptor;
};

/*
 * For a worker. Fails with -EPERM if we cannot change user, -EACCES if the user is refused too,
 * -EFBIG over the limit, and -ETIMEDOUT if the file system is too slow.
 */
int user_reader_read(struct spawner *spawner, const struct mapped_file_query *query,
                     struct user_read *read);

/* The main function of the reader process. */
int user_reader_serve(void);
