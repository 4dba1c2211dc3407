/*
 * Has files that root may not open read as their users, and says why if that fails. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/process/files.h"
#include "daemon/collector/process/spawner.h"
#include "lib/proc/address_space.h"
#include "lib/proc/opener.h"

/* The log names a file on each of this many file systems. */
#define REPORTED_DEVICE_LIMIT 32

/* Set the first three fields, and zero the rest. */
struct refused_files {
    struct files *files;
    struct workers *workers;
    struct spawner *spawner;

    bool is_reading;
    uint64_t reported_devices[REPORTED_DEVICE_LIMIT];
    size_t reported_count;
};

/* Reads one file at a time, so that each is copied once. Does nothing while `is_reading`. */
void refused_files_read(struct refused_files *refused, struct file_user user,
                        struct mapped_file *mapped, const struct mapped_file_query *query);
