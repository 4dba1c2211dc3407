/*
 * The collector's state for one GPU client, which is a process that uses CUDA or may do so. Main
 * thread only.
 */
#pragma once

#include "daemon/collector/pipeline/slice_events.h"
#include "daemon/collector/pipeline/source.h"
#include "daemon/collector/sources/gpu/budget.h"
#include "daemon/collector/sources/gpu/leaves.h"
#include "lib/gpu/donors.h"
#include "lib/gpu/gaps.h"
#include "lib/gpu/join.h"
#include "lib/gpu/reader.h"
#include "lib/profile/overrun.h"

/* Time of one kind, from one place, that is yet to join its slice. */
struct gpu_amount {
    struct slice *slice;
    uint64_t path;
    uint64_t thread;
    /* When a mapping had last been replaced. In another era, an address may mean other code. */
    uint64_t era;
    uint64_t range;
    uint64_t name;
    uint32_t device;
    /* An enum sample_source. */
    uint16_t source;
    /* For a gap: a process that is not recorded has the device too. The key ends here. */
    uint16_t is_shared;

    uint64_t launched_at;
    uint64_t count;
    uint64_t value;
    /* For timeline_add_waiting. */
    uint32_t events;
};

#define GPU_AMOUNT_KEY_SIZE offsetof(struct gpu_amount, launched_at)

/* Work whose launch has not come yet. */
struct gpu_early_work {
    struct gpu_work work;
    uint64_t deadline;
};

struct gpu_client {
    /* Never used for another. */
    uint64_t id;
    struct task_identity task;
    /* A reference. */
    struct process *process;
    struct gpu_status status;
    /* When its shim's thread was last heard from, or 0, and when it was found to have ended. */
    uint64_t heard_at;
    uint64_t ended_at;

    struct gpu_account account;
    /* For shedding.h: until when it stays small, or 0. */
    uint64_t penalty_until;

    /* For finder.h. */
    bool is_being_sought;
    uint64_t next_search;
    unsigned search_count;
    bool has_new_mappings;
    bool has_own_tids;
    bool has_new_threads;
    /* By the id that a thread has for itself, ours for it. */
    struct map tids;

    /* For runtimes.h. The marks are of what the shim has been told, by runtime. */
    uint64_t next_runtime_search;
    size_t searched_mapping_count;
    uint64_t taught_marks[RUNTIME_COUNT];

    /* For neighbours.h: those that it has mapped, or 0 if they are not known. */
    uint64_t devices;

    /* The rest holds while it is attached, which is while the reader has a header. */
    struct gpu_reader reader;
    uint64_t attached_at;
    int64_t clock_offset;
    uint64_t epoch;
    /* It had records or amounts when this reading began. */
    bool is_busy;
    /* Its last turn ended with records unread. All that it wrote before `read_until` are read. */
    bool is_behind;
    uint64_t read_until;
    /* While it is behind: where its ring ended at a time. */
    uint64_t marked_position;
    uint64_t marked_at;

    struct gpu_dictionary dictionary;
    uint64_t renewed_at;
    /* The shim is using keys that we do not have. */
    bool lacks_definitions;
    struct gpu_ranges ranges;
    struct gpu_donors donors;
    struct gpu_join join;
    /* Work that has been counted as lost already, and whether the rest of what is awaited has. */
    uint64_t lost_work_count;
    bool is_written_off;
    VECTOR(struct gpu_early_work) early;

    /* For amounts.h: those that are being added to, and those that await their turn. */
    TABLE(struct gpu_amount) amounts;
    VECTOR(struct gpu_amount) due;
    /* The index of the last one that was added to, which is often the next too. */
    uint32_t last_amount;
    unsigned backlog_turns;
    /* The slices that end by this time take no more. */
    uint64_t late_until;

    /* For idle.h: by ordinal, those of the devices that it has used. */
    struct gpu_gaps *gaps[GPU_DEVICE_LIMIT];
    size_t unsettled_count;

    /* For history.h. Owned, in order of time, and complete from `history_since`. */
    VECTOR(struct stacks *) history;
    uint64_t history_since;
    size_t history_bytes;
    /* As a set, the keys of the threads that have launched lately. */
    VECTOR(uint64_t) launching_threads;
};

static inline bool gpu_client_is_attached(const struct gpu_client *client)
{
    return client->reader.header != NULL;
}

static inline void gpu_client_init_amounts(struct gpu_client *client)
{
    table_init_keyed(&client->amounts, GPU_AMOUNT_KEY_SIZE);
}

/* Has its tenant named in the log and the status. */
static inline void gpu_client_note_overrun(const struct gpu_client *client, struct slices *slices,
                                           const char *resource, enum overrun_cut cut)
{
    struct slice *slice = slices_at(slices, slices->latest);

    if (slice)
        profile_add_overrun(slice->profile,
                            recorder_service_of(&(struct stacks){.process = client->process}),
                            resource, cut);
}

/* Our id for the thread that has this key, or 0. */
static inline uint32_t gpu_client_tid(const struct gpu_client *client, uint64_t key)
{
    const struct gpu_name *thread =
        gpu_dictionary_find(&client->dictionary, GPU_RECORD_THREAD, key);
    uint32_t own_tid = thread ? (uint32_t)thread->detail : 0;

    return client->has_own_tids ? (uint32_t)(uintptr_t)map_get(&client->tids, own_tid) : own_tid;
}

static inline struct gpu_device gpu_client_device(const struct gpu_client *client, uint32_t ordinal)
{
    struct gpu_device device = {ordinal};

    if (ordinal < client->reader.header->device_count)
        memcpy(device.uuid, client->reader.header->device_uuids[ordinal], GPU_UUID_SIZE);
    return device;
}
