/* Checks the memory that a shim shares (shim/common/sharing.h), before a collector uses it. */
#pragma once

#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/vfs.h>

/*
 * Returns its size, or 0 if it is not safe to map. Touching a mapping of a file that has shrunk, or
 * of huge pages, could end us with a signal.
 */
static inline uint64_t shim_memory_size(int descriptor)
{
    int seals = fcntl(descriptor, F_GET_SEALS);
    struct statfs file_system;
    struct stat status;

    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstatfs(descriptor, &file_system) ||
        file_system.f_type != TMPFS_MAGIC || fstat(descriptor, &status))
        return 0;
    return (uint64_t)status.st_size;
}
