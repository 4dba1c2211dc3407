/*
 * The walkers that are written with walk.h, for the hosts that are not BPF: the collector's workers
 * and the shim. A runtime is listed if its folder has a hosted.c that says DEFINE_HOSTED_WALKER.
 */
#pragma once

#include <stddef.h>

#include "lib/runtime/chain/walk.h"

struct chain_walker {
    bool (*begin)(struct chain_walk *walk);
    bool (*step)(struct chain_walk *walk);
    void (*describe)(struct chain_walk *walk);
};

/* Room for any walker's state. */
union chain_space {
    struct chain_walk walk;
    uint8_t bytes[RUNTIME_FRAME_LIMIT * sizeof(struct runtime_frame) + RUNTIME_STATE_SIZE];
};

#define CHAIN_WALKER_DECLARATION(X, ID, prefix, ...) \
    extern const struct chain_walker prefix##_walker;
CHAINED_RUNTIMES(CHAIN_WALKER_DECLARATION, )

#define DEFINE_HOSTED_WALKER(prefix) \
    const struct chain_walker prefix##_walker = {prefix##_begin, prefix##_step, \
                                                 prefix##_describe}; \
    _Static_assert(sizeof(struct prefix##_walk) <= sizeof(union chain_space), "it must fit")

/* Takes any number. Returns NULL unless it is that of a runtime with such a walker. */
const struct chain_walker *chain_walker_of(uint64_t runtime);

/*
 * A checksum of the source that says what walkers are told, and what they copy. Two programs can
 * work together on a walk only if theirs are equal.
 */
extern const uint64_t chain_walkers_checksum;

/* Call after a step that added a frame. Returns whether `copy` then describes its function. */
static inline bool chain_walker_describe(const struct chain_walker *walker, struct chain_walk *walk)
{
    walk->copy = (struct chain_copy){0};
    walk->has_missed = false;
    walker->describe(walk);
    return !walk->has_missed;
}
