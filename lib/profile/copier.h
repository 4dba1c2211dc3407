/*
 * Copies from one profile into another that is being built. Merging, filtering and symbolization
 * all use this one pass. It copies only the items that the copied totals refer to.
 */
#pragma once

#include "lib/profile/filter.h"
#include "lib/profile/profile.h"

/* Copies single items, each at most once. The source may not grow meanwhile. */
struct profile_copier {
    struct profile *target;
    const struct profile *source;
    /* By index in the source, the index in the target, or 0 until it is copied. */
    uint32_t *strings;
    uint32_t *modules;
    uint32_t *symbols;
    uint32_t *frames;
    uint32_t *stacks;
    uint32_t *labels;
    /* Filled by profile_copy_totals. */
    uint32_t *totals;
    /* By stack, PROFILE_WOKEN_BY or PROFILE_HELD_BY if it holds one. NULL until a stack is cut. */
    const char **waker_markers;
    VECTOR(uint32_t) path;
    /* The caller may set this, to have each frame copied with an address of 0. */
    bool drops_addresses;
};

#define AUTO_COPIER CLEANUP(profile_copier_deinit)

void profile_copier_init(struct profile_copier *copier, struct profile *target,
                         const struct profile *source);
void profile_copier_deinit(struct profile_copier *copier);

uint32_t profile_copy_frame(struct profile_copier *copier, uint32_t index);
uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t index);
uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t index);

/* Copies a stack's `depth` inner frames under the root for `loss`. It must have that many. */
uint32_t profile_copy_inner_frames(struct profile_copier *copier, uint32_t stack, uint32_t depth,
                                   enum loss_reason loss);

/* Returns the total with the target's stack and labels, but does not add it. */
struct profile_total profile_copy_total(struct profile_copier *copier, struct profile_total total);

/*
 * Copies the range, incidents, overruns and streams. Returns each stream's new index, to be freed.
 * That is 0 for a level of which the target has a later reading.
 */
uint32_t *profile_copy_outline(struct profile *target, const struct profile *source);

/* A new profile with the source's outline and no totals. Each stream keeps its index. */
struct profile *profile_create_like(const struct profile *source);

/* Has the source's `frame` stand as the target's `replacement` in the stacks copied later. */
void profile_copier_replace_frame(struct profile_copier *copier, uint32_t frame,
                                  uint32_t replacement);

/* Gives every total one more label. Call it before anything with labels is copied. */
void profile_copier_add_label(struct profile_copier *copier, const char *key, const char *text);

/* Copies the time range, incidents, streams, and the totals that pass `filter`, if there is one. */
void profile_copy_totals(struct profile_copier *copier, const struct profile_filter *filter);
