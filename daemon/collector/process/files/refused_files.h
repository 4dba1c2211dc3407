/*
 * Handles files that root is not allowed to open. It has each one read as the user whose process
 * maps it (user_reader.h), and logs the reason if that fails. Main thread only.
 */
#pragma once

#include "daemon/collector/process/files/files.h"
#include "daemon/collector/process/spawner.h"
#include "lib/base/shares/time_shares.h"
#include "lib/proc/address_space.h"
#include "lib/proc/opener.h"

/* The log names a file on each of this many file systems. */
#define REPORTED_DEVICE_LIMIT 32

struct refused_files {
    struct files *files;
    struct workers *workers;
    struct spawner *spawner;

    /* By tenant, the job that is reading a file of its. */
    struct map reading;
    /* The bytes that those jobs may copy. */
    uint64_t reserved;
    /* By device, how much longer it is left alone after a read that timed out. */
    struct time_shares hung;
    /* By tenant, the same for its large files, after one held room for long and then failed. */
    struct time_shares wasteful;
    uint64_t reported_devices[REPORTED_DEVICE_LIMIT];
    size_t reported_count;
};

void refused_files_init(struct refused_files *refused, struct files *files, struct workers *workers,
                        struct spawner *spawner);

/* Whether a file on this device may be read now or soon. */
bool refused_files_may_try(const struct refused_files *refused, uint64_t device);

/* Does nothing while another of the tenant's files is being read, so that each is copied once. */
void refused_files_read(struct refused_files *refused, struct file_user user,
                        struct mapped_file *mapped, const struct mapped_file_query *query);
