/*
 * The layout of the memory that a shim shares with collectors: a header, and a ring of records. Any
 * thread may write to the ring, and each collector reads it at its own pace. Nothing here is
 * specific to one GPU vendor. Neither side trusts what the other has written. Times are on the
 * process's own monotonic clock.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

#include "lib/base/hash/mix.h"
#include "lib/shim/definitions.h"

/* Of the memfd, and of the shim's thread, which takes the name anew at each tick to be noticed. */
#define GPU_NAME "smolder-gpu"

#define GPU_MAGIC 0x7570672d6c6f6d73ULL
/*
 * Changes with anything in this file, except a member at the header's end that may be left at 0. A
 * shim in an image may be older than the host's collector. Version 1 lacks GPU_RECORD_RANGE, and
 * versions before 3 walk no runtime but CPython.
 */
#define GPU_VERSION 3

#define GPU_HEADER_SIZE 4096
#define GPU_RING_SIZE (16U << 20)
/* A record that begins near the ring's end runs on into this much spare room, rather than wrap. */
#define GPU_RECORD_LIMIT (256U << 10)
#define GPU_BUFFER_SIZE (GPU_HEADER_SIZE + GPU_RING_SIZE + GPU_RECORD_LIMIT)

#define GPU_READER_LIMIT 4
#define GPU_DEVICE_LIMIT 64
#define GPU_UUID_SIZE 16
#define GPU_NAME_LIMIT 16000
#define GPU_RANGE_LIMIT 64
#define GPU_RANGE_NAME_SIZE 256

/*
 * The shim uses a range's key only while that is among the last few that it has defined with the
 * same remainder. After that it defines it again, so a reader need remember no more.
 */
#define GPU_KEY_BUCKETS 4096
#define GPU_KEY_WAYS 8

enum gpu_shim_state {
    GPU_SHIM_STARTING,
    GPU_SHIM_RECORDING,
    GPU_SHIM_DORMANT,
    GPU_SHIM_EXITED,

    /* It never leaves these. */
    GPU_SHIM_OFF,
    GPU_SHIM_NO_LIBRARY,
    GPU_SHIM_REFUSED,
    GPU_SHIM_DISPLACED,
    GPU_SHIM_FAILED,
    GPU_SHIM_STATE_COUNT,
};

enum gpu_counter {
    /* The ring had no room. */
    GPU_DROPPED_LAUNCHES,
    GPU_DROPPED_WORK,
    GPU_DROPPED_TIME,
    /* Work with no times, or impossible ones. */
    GPU_UNTIMED_WORK,
    GPU_DROPPED_BY_DRIVER,
    GPU_COUNTER_COUNT,
};

struct gpu_reader_slot {
    /* 0 if it is free. The shim frees one whose `beat` has stopped changing. */
    _Alignas(64) _Atomic uint64_t owner;
    _Atomic uint64_t position;
    _Atomic uint64_t beat;
};

/* A runtime that a collector has found, for the shim to walk (lib/runtime/chain/walkers.h). */
struct gpu_runtime {
    struct runtime_process process;
    struct loop_hints hints;
    /* Of the rest, since the shim may read it while a collector is writing it. */
    uint64_t checksum;
};

/* A position counts the bytes that have ever been written to the ring. */
struct gpu_header {
    _Atomic uint64_t magic;
    uint32_t version;
    _Atomic uint32_t state;
    /* For GPU_SHIM_FAILED, the vendor's code, or a negative errno. */
    _Atomic int32_t error;
    _Atomic uint32_t device_count;
    uint8_t device_uuids[GPU_DEVICE_LIMIT][GPU_UUID_SIZE];
    _Atomic uint64_t counters[GPU_COUNTER_COUNT];
    /* Nothing before this position is left. */
    _Atomic uint64_t oldest;

    /*
     * A reader sets this to its own time. That changes every key, so the shim learns its unwind
     * rules again and sends every definition again.
     */
    _Alignas(64) _Atomic uint64_t epoch;
    _Alignas(64) _Atomic uint64_t head;
    struct gpu_reader_slot readers[GPU_READER_LIMIT];

    /* Another tool in the process asked to trace, and was refused because the shim does. */
    _Atomic uint32_t has_refused_tool;

    /*
     * The shim's chain_walkers_checksum. A collector with another neither writes `runtimes` nor
     * reads a path's chains, so the layouts of those may change without a new version.
     */
    uint64_t walkers_checksum;
    /* The shim reads them when the epoch changes. */
    _Alignas(GPU_HEADER_SIZE / 2) struct gpu_runtime runtimes[RUNTIME_ATTACHMENT_LIMIT];
};

enum gpu_record_type {
    GPU_RECORD_LAUNCH = 1,
    GPU_RECORD_WORK,

    /* Definitions. Each begins with its key, and comes before the first record that uses that. */
    GPU_RECORD_PATH,
    GPU_RECORD_CODE,
    GPU_RECORD_NAME,
    GPU_RECORD_THREAD,
    GPU_RECORD_RANGE,
    GPU_RECORD_FUNCTION,
};

static inline uint64_t gpu_key_mix_text(uint64_t key, const char *text, size_t length)
{
    uint64_t word;

    for (; length >= sizeof(word); text += sizeof(word), length -= sizeof(word)) {
        memcpy(&word, text, sizeof(word));
        key = hash_mix(key, word);
    }

    for (word = 0; length > 0; length--)
        word = word << 8 | (uint8_t)*text++;
    return hash_mix(key, word);
}

static inline uint64_t gpu_runtime_checksum(const struct gpu_runtime *runtime)
{
    return gpu_key_mix_text(GPU_MAGIC, (const char *)runtime,
                            offsetof(struct gpu_runtime, checksum));
}

/*
 * A record follows a word that is written last. That has its type, its size with the word, and a
 * check of its position, which tells it from whatever an earlier lap left there.
 */
static inline uint64_t gpu_record_word(uint64_t position, uint32_t type, uint64_t size)
{
    return (position + 1) * HASH_MULTIPLIER >> 24 << 24 | size / 8 << 8 | type;
}

enum gpu_launch_flag {
    /* Any number of pieces of work may follow, as for a graph. */
    GPU_LAUNCH_MANY = 1,
    /* None need follow, as while a graph is being captured. */
    GPU_LAUNCH_MAYBE_NONE = 2,
};

struct gpu_launch {
    uint64_t time;
    /* Keys. The range is the innermost, or 0. */
    uint64_t path;
    uint64_t range;
    uint64_t thread;
    uint32_t correlation;
    uint32_t flags;
};

/* A kernel, copy or memset. */
struct gpu_work {
    uint64_t begin;
    uint64_t end;
    uint64_t name;
    uint32_t correlation;
    /* Another that its launch may have had, or the same. */
    uint32_t other_correlation;
    uint32_t device;
    uint32_t stream;
};

/* Of a chain's frame. Followed by the bytes that its walker has copied. */
struct gpu_function {
    uint64_t key;
    uint32_t runtime;
    uint32_t size;
};

/* Of work, a range or a thread. Followed by a string. */
struct gpu_name {
    uint64_t key;
    /* For a range, the key of the one that it lies in, or 0. For a thread, its own id. */
    uint64_t detail;
};

_Static_assert(sizeof(struct gpu_header) <= GPU_HEADER_SIZE, "the ring follows the header");
_Static_assert(sizeof(struct unwind_frame) == 16 && sizeof(struct runtime_frame) == 24 &&
                   sizeof(struct runtime_chain) == 16,
               "a change to any of them needs a new GPU_VERSION");
