/*
 * Merges whole profiles into one that is being built. If the result exceeds its entry limit, the
 * tenants that are over their share lose detail (shares.h), and the result's indices change.
 */
#pragma once

#include "lib/profile/copier.h"

#define MERGE_RESOURCE "a merged profile"

/* Adds the time range, incidents, streams, and the totals that pass `filter`, if there is one. */
void profile_merge(struct profile *target, const struct profile *source,
                   const struct profile_filter *filter);

/* Merges the amounts but not the stacks, which count as lost for this reason. */
void profile_merge_as_lost(struct profile *target, const struct profile *source,
                           enum loss_reason reason);

/* Returns a sealed profile. Nothing that is shown changes: code with no name has its offset for
 * one. */
struct profile *profile_drop_addresses(const struct profile *profile);

/* Returns a sealed profile in which every other stream is as it was. */
struct profile *profile_without_stream(const struct profile *profile, uint32_t unwanted);
