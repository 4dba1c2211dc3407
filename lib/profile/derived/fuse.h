/*
 * Combines separately measured streams into one stream, joined on the call paths that they share.
 */
#pragma once

#include "lib/profile/profile.h"

struct fuse_target {
    const char *type;
    const char *unit;
    /* What each value is multiplied by. */
    uint64_t scale;
    /* Whether each total gets the label "source", which names the type that it had. */
    bool labels_source;
};

/*
 * Adds all of a profile's streams to one stream of a profile that is being built. It loses nothing,
 * however full that is, so the caller must look afterwards. It adds up levels too, and dates the
 * result by the latest of them.
 */
void profile_fuse(struct profile *target, const struct profile *source, struct fuse_target as);

/* The unit of a stream that is not in the first one's, or NULL. */
const char *profile_find_other_unit(const struct profile *profile);

/* The type of a level among several streams, or NULL. Such a sum would mean nothing. */
const char *profile_find_mixed_level(const struct profile *profile);

/*
 * For formats that have one value a stack. Returns a reference to a sealed profile with one stream,
 * or NULL if the streams cannot be added. Several streams become `fused`, with the label `source`.
 */
struct profile *profile_flatten(struct profile *profile);
