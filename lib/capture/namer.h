/*
 * Turns the collector's profiles of offsets into profiles of names. What it has learned is kept, up
 * to a bound, so the inspector hears only of new addresses. It belongs to one thread.
 */
#pragma once

#include "lib/base/map.h"
#include "lib/capture/naming_link.h"
#include "lib/capture/settings.h"
#include "lib/profile/profile.h"

struct known_frame {
    uint64_t address;
    uint32_t file;
    /* A string in `names`. The key ends here. */
    uint32_t path;
    /* A frame in `names`. */
    uint64_t frame;
};

struct namer {
    struct naming_link link;
    const struct user_labels *labels;
    /* Never sealed, and holds no stacks: only frames and what they refer to. */
    struct profile *names;
    TABLE(struct known_frame) known;
    /* Handles of the files that are not to be read again. */
    struct map harmful;
};

/* Borrows the socket, and the labels, which are added to every profile. */
void namer_init(struct namer *namer, int collector, const struct user_labels *labels);
void namer_deinit(struct namer *namer);

/* Returns a sealed profile. Where a name cannot be had, the frame is called by file and offset. */
struct profile *namer_name(struct namer *namer, const struct profile *unnamed);
