/*
 * The layout of the memory that the heap shim shares with collectors. It holds totals, not events,
 * so a collector can read the whole heap at any time, even after the process has died. A collector
 * trusts none of it.
 *
 * A site is one call path that has allocated. The header is followed by an array of sites, and the
 * definitions that they refer to fill the buffer from its end. A definition never changes. When the
 * two meet, the shim moves the sites that still have live blocks to a new buffer.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/macros.h"
#include "lib/shim/definitions.h"

/* How /proc/PID/maps names all shared anonymous memory. */
#define HEAP_MAPPING_NAME "/dev/zero (deleted)"

#define HEAP_MAGIC 0x706165682d6c6f73ULL
/* Changes with anything in this file. A shim in an image may be older than the host's collector. */
#define HEAP_VERSION 1

/*
 * The shim announces a buffer by giving its thread the name that it has already. It passes two more
 * arguments to prctl, which BPF sees and the kernel ignores: this, and the buffer's address plus
 * the logarithm of its size.
 */
#define HEAP_SIGNATURE 0x706165682d6c6f73ULL

#define HEAP_HEADER_SIZE 4096
#define HEAP_SMALLEST_BUFFER (8U << 20)
#define HEAP_LARGEST_BUFFER (1U << 30)

/* The mean number of bytes from one sample to the next. */
#define HEAP_INTERVAL_VARIABLE "SMOLDER_HEAP_INTERVAL"
#define HEAP_USUAL_INTERVAL 1048576
#define HEAP_SHORTEST_INTERVAL 64
#define HEAP_LONGEST_INTERVAL 1073741824
#define HEAP_INTERVAL_EXPECTED \
    HEAP_INTERVAL_VARIABLE " must be a number of bytes from " STRINGIFY( \
        HEAP_SHORTEST_INTERVAL) " to " STRINGIFY(HEAP_LONGEST_INTERVAL)

/* The pid of a `smolder record`. While that runs, a first sample waits until it can be read. */
#define HEAP_RECORDER_VARIABLE "SMOLDER_HEAP_RECORDER"

/* A sample may stand for a fraction of a block. */
#define HEAP_BLOCK_UNIT 256

struct heap_amount {
    /* In parts of HEAP_BLOCK_UNIT. */
    uint64_t blocks;
    uint64_t bytes;
};

enum heap_measure {
    /* Since this buffer was made. */
    HEAP_ALLOCATED,
    HEAP_LIVE,
    /* What was live when the process began to exit, and so to free everything. */
    HEAP_PARTING,
    HEAP_MEASURE_COUNT,
};

/* Where a site's blocks come from. */
struct heap_origin {
    /*
     * The offset of a shim_path, which is followed by the offset of each Python frame's shim_code
     * as a uint32_t. It is 0 in the first site, which stands for all that had no room.
     */
    uint32_t path;
    /* How many of its innermost native frames to leave out, since a library there is unloaded. */
    uint16_t unloaded_count;
    /* Its blocks were allocated by an ancestor, before a fork. */
    uint16_t is_inherited;
};

struct heap_site {
    struct heap_amount amounts[HEAP_MEASURE_COUNT];
    uint64_t key;
    struct heap_origin origin;
};

enum heap_state {
    HEAP_RUNNING,
    /* It is exiting with the status 0, or with another. */
    HEAP_EXITED,
    HEAP_FAILED,
    /* The process has another buffer now. */
    HEAP_REPLACED,
};

enum heap_problem {
    /* The program's calls of malloc do not reach the shim. */
    HEAP_IS_BYPASSED = 1,
    HEAP_HAS_BAD_INTERVAL = 2,
    /* There was no room to follow some sampled blocks, so they do not count as live. */
    HEAP_HAS_LOST_BLOCKS = 4,
};

/* What the process of HEAP_RECORDER_VARIABLE has done with a buffer. */
enum heap_reading {
    HEAP_NOT_OPENED,
    HEAP_OPENED,
    /* The recording is over, so a child need not wait. */
    HEAP_CLOSED,
};

struct heap_header {
    _Atomic uint64_t magic;
    uint32_t version;
    _Atomic uint32_t state;
    /* As it sees itself. A forked child maps its parent's buffer until it has made its own. */
    uint64_t pid;
    _Atomic uint32_t site_count;
    _Atomic uint32_t problems;
    /* The Unix time of the HEAP_PARTING amounts, or 0 if they do not hold. */
    _Atomic uint64_t parted_at;
    /* Of all sites. */
    struct heap_amount amounts[HEAP_MEASURE_COUNT];

    /* A futex that holds an enum heap_reading. It is all that a collector writes. */
    _Atomic uint32_t reading;
};

static inline void heap_amount_add(struct heap_amount *sum, struct heap_amount more)
{
    sum->blocks += more.blocks;
    sum->bytes += more.bytes;
}

/* Never below zero. */
static inline struct heap_amount heap_amount_less(struct heap_amount whole, struct heap_amount part)
{
    return (struct heap_amount){whole.blocks > part.blocks ? whole.blocks - part.blocks : 0,
                                whole.bytes > part.bytes ? whole.bytes - part.bytes : 0};
}
