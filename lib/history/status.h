/* Statistics on what a history contains and what it has done. */
#pragma once

#include "lib/profile/range.h"

/* What is not on a disk, because there is none or it is full, may take this much. */
#define HISTORY_MEMORY_LIMIT (32ULL << 20)

struct history_status {
    struct time_range range;
    uint64_t files;
    uint64_t disk_bytes;
    uint64_t memory_bytes;
    uint64_t damaged_files;
    /* Since the start. */
    uint64_t windows;
    uint64_t rollups;
    uint64_t write_failures;
    uint64_t dropped_windows;
    /* A negative errno, while writing fails. */
    int write_error;
};
