/*
 * Has files that root may not open read as their users, and says why if that fails. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/process/files.h"
#include "daemon/collector/process/spawner.h"
#include "lib/base/time_shares.h"
#include "lib/proc/address_space.h"
#include "lib/proc/opener.h"

/* The log names a file on each of this many file systems. */
#define REPORTED_DEVICE_LIMIT 32

struct refused_files {
    struct files *files;
    struct workers *workers;
    struct spawner *spawner;

    bool is_reading;
    /* By device, how much longer it is left alone after a read that timed out. */
    struct time_shares hung;
    uint64_t reported_devices[REPORTED_DEVICE_LIMIT];
    size_t reported_count;
};

void refused_files_init(struct refused_files *refused, struct files *files, struct workers *workers,
                        struct spawner *spawner);

/* Whether a file on this device may be read now or soon. */
bool refused_files_may_try(const struct refused_files *refused, uint64_t device);

/* Reads one file at a time, so that each is copied once. Does nothing while `is_reading`. */
void refused_files_read(struct refused_files *refused, struct file_user user,
                        struct mapped_file *mapped, const struct mapped_file_query *query);
