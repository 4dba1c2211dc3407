/* Brings together streams that were measured apart, on the call paths that they share. */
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
 * however full that is, so the caller must look afterwards.
 */
void profile_fuse(struct profile *target, const struct profile *source, struct fuse_target as);
