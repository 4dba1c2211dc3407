/*
 * Opens separate debug files for the front end, which chooses the path but has no right to read it.
 * It gets only executables and libraries, of which debug files are a kind. Main thread only.
 */
#pragma once

#include "daemon/collector/process/workers.h"
#include "lib/object/identity.h"

/* One request at a time. A zeroed one has none. */
struct debug_opener {
    struct debug_job *job;
    uint64_t deadline;
};

/* Borrows the root, which is -1 for our own. */
void debug_opener_start(struct debug_opener *opener, struct workers *workers, int root,
                        const char *path);

/* Once for each request, returns true and gives a descriptor or an error. */
bool debug_opener_take(struct debug_opener *opener, uint64_t now, int *descriptor,
                       struct file_identity *identity);
