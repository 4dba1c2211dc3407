/* What bpf/sampling/openmp.h shares with the collector. docs/profiles/openmp.md has the design. */
#pragma once

#include "bpf/abi.h"

#define OPENMP_PROCESS_LIMIT 1024
#define OPENMP_LEADER_LIMIT 4096
#define OPENMP_RANGE_LIMIT 16
#define LISTED_PAGE_LIMIT 32

/* glibc's clone and start_thread lie outside a thread's start function. */
#define THREAD_START_FRAMES 2

enum openmp_code {
    OPENMP_CODE_OTHER,
    /* A library that a runtime calls while it waits, such as libc. */
    OPENMP_CODE_SYSTEM,
    OPENMP_CODE_GNU,
    /* Intel's runtime too, which has the same structures. */
    OPENMP_CODE_LLVM,
};

/* A process that has OpenMP workers. */
struct openmp_process {
    struct process_stamp stamp;
    uint64_t range_count;
    struct openmp_range {
        uint64_t begin;
        uint64_t end;
        /* An enum openmp_code. */
        uint64_t code;
    } ranges[OPENMP_RANGE_LIMIT];
};

/* The pages of a leader's stack on which its return addresses have been seen. */
struct listed_pages {
    /* Pages are only ever appended to one version. */
    uint64_t version;
    uint64_t count;
    uint64_t lowest;
    uint64_t addresses[LISTED_PAGE_LIMIT];
};

UNWIND_INLINE uint64_t openmp_leader_key(uint32_t pid, uint32_t tid)
{
    return (uint64_t)pid << 32 | tid;
}

UNWIND_INLINE bool openmp_is_runtime(uint64_t code)
{
    return code >= OPENMP_CODE_GNU;
}

UNWIND_INLINE uint64_t openmp_code_at(const struct openmp_process *process, uint64_t address)
{
    for (uint32_t i = 0; i < OPENMP_RANGE_LIMIT && i < process->range_count; i++) {
        const struct openmp_range *range = &process->ranges[i];

        if (address - range->begin < range->end - range->begin)
            return range->code;
    }
    return OPENMP_CODE_OTHER;
}
