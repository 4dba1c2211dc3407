/*
 * Opens separate debug files for the front end, which chooses the path but lacks the privilege to
 * read it. The front end is given only ELF executables, libraries and object files, since a debug
 * file is one of those. Main thread only.
 */
#pragma once

#include "daemon/collector/process/files/files.h"

/* One request at a time. Set the first two fields, and zero the rest. */
struct debug_opener {
    struct workers *workers;
    struct closer *closer;

    struct debug_job *job;
    uint64_t deadline;
};

/* The path is in the root of the process that mapped the file, or with NULL, in our own. */
void debug_opener_start(struct debug_opener *opener, const struct file *file, const char *path);

/* Returns whether the request is over. If so, it gives an error, or lends a parcel until the end.
 */
bool debug_opener_take(struct debug_opener *opener, uint64_t now, int *parcel,
                       struct file_identity *identity);

void debug_opener_end(struct debug_opener *opener);
