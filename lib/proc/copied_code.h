/*
 * Finds the pages of a process's anonymous memory that contain the same bytes as a file. Some
 * programs copy their code like that to put it on huge pages. This reads both the process and the
 * file, so it can hang.
 */
#pragma once

#include "lib/proc/address_space.h"

/* Whatever lies beyond either is taken to differ. */
#define COPIED_CODE_SIZE_LIMIT (1ULL << 30)
#define COPIED_CODE_RUN_LIMIT 64

struct copied_code_query {
    uint32_t task;
    uint64_t begin;
    uint64_t end;
    /* The likeliest. If it is wrong, others are worked out from the file's other mappings. */
    uint64_t bias;
    int descriptor;
    /* As /proc/PID/maps gives it. */
    uint64_t inode;
};

/* Fills an empty list, in order of address. Fails with -ESRCH if the task has gone. */
int copied_code_compare(const struct copied_code_query *query, struct copied_runs *runs);

/*
 * Whether anonymous code may be a copy of a part of a file, given the next mapping of a file above
 * it. Code is followed by its file's data, whereas a JIT's memory lies between files.
 */
bool copied_code_is_plausible(const struct mapping *anonymous, const struct mapping *above);
