/*
 * Stores the names and line tables of language runtimes' functions, by key. A tenant controls the
 * bytes that a walker has copied, so the collector passes them unparsed to an inspector, the
 * decoder. The decoder opens no file, so it cannot hang on one. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/incidents.h"
#include "daemon/collector/kernel/maps.h"
#include "daemon/collector/stacks/runtimes/description.h"
#include "lib/base/shares/holdings.h"
#include "lib/ipc/inspector_client.h"

struct functions {
    /* BPF's set of the keys that it need not send again. */
    struct kernel_map sent_map;
    struct incidents *incidents;
    /* Returns a socket to a new decoder. */
    int (*start_decoder)(void *context);
    void *start_context;

    struct map by_key;
    /* Bytes, by tenant. */
    struct holdings sizes;
    /* NULL until there is a frame. */
    struct recent_call *recent_calls;
    /* Until then a sweep has nothing to do, unless room is short. */
    uint64_t next_sweep;

    struct inspector_client decoder;
    /* Records that wait for the decoder, and those of its job, of which it has one at a time. */
    struct buffer unsent;
    struct buffer job;
    bool is_job_sent;
    unsigned job_failures;
    /* How many records have been taken, had been when the job was made, and have been decoded. */
    uint64_t added_count;
    uint64_t job_added_count;
    uint64_t decoded_count;
};

void functions_init(struct functions *functions, struct kernel_map sent_map,
                    struct incidents *incidents, int (*start_decoder)(void *context),
                    void *start_context);
void functions_deinit(struct functions *functions);

/* Takes a function_record and its bytes from the cursor. */
void functions_add(struct functions *functions, struct cursor *bytes, uint64_t now);

/* Takes the code of a stepped frame, which the unwinder has read from its process. */
void functions_add_described(struct functions *functions, struct description_bytes *bytes,
                             uint64_t tenant, uint64_t now);

static inline bool functions_has(const struct functions *functions, uint64_t key)
{
    return map_get(&functions->by_key, key);
}

/* Whether it was there already at a time. */
bool functions_had(const struct functions *functions, uint64_t key, uint64_t time);

/* Gives the decoder what has been added. Call it at each turn. */
void functions_advance(struct functions *functions);

/*
 * Whether all the functions that had been added by the time of the first call are now decoded.
 * `*awaited` remembers that point between calls, and starts at 0.
 */
bool functions_is_decoded(const struct functions *functions, uint64_t *awaited);

/* If not, no tenant is over its share, and the caller need not work out a tenant's key. */
bool functions_is_short_of_room(const struct functions *functions);

/* Whether the tenant's new functions go without names, since room is short and it has its share. */
bool functions_is_over_share(const struct functions *functions, uint64_t tenant);

/* A runtime's frame in a sample. */
struct function_call {
    uint64_t key;
    int32_t position;
    enum runtime_id runtime;
    uint64_t time;
};

/* Returns `stack` with the frame on top, and with any that have been inlined there. */
uint32_t functions_add_frames(struct functions *functions, struct function_call call,
                              struct profile *profile, uint32_t stack);

/* Forgets those that have not been used for a while. */
void functions_sweep(struct functions *functions, uint64_t now);
