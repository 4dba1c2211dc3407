/*
 * Symbolizes the collector's profiles, turning file offsets into function names. The code calls
 * this naming. Results are cached up to a limit, so the inspectors are asked only about new
 * addresses. One thread owns a namer.
 */
#pragma once

#include "lib/capture/file_namer.h"
#include "lib/capture/gpu_names.h"
#include "lib/capture/settings.h"
#include "lib/profile/profile.h"
#include "lib/trace/chunk.h"

struct known_frame {
    uint64_t address;
    /* That of the file's record, which no other file has. */
    uint32_t revision;
    /* A string in `names`. The key ends here. */
    uint32_t path;
    /* A frame in `names`. */
    uint64_t frame;
};

struct namer {
    struct file_namer files;
    struct gpu_names kernels;
    const struct capture_settings *settings;
    /* Never sealed, and holds no stacks: only frames and what they refer to. */
    struct profile *names;
    TABLE(struct known_frame) known;
    /* How many revisions had gone out of use when their names were last dropped. */
    size_t dropped_revisions;
};

/* Borrows the socket and the settings. */
void namer_init(struct namer *namer, int collector, const struct capture_settings *settings);
void namer_deinit(struct namer *namer);

/*
 * Returns a sealed profile, with the user's labels. Where a name cannot be had, the frame is called
 * by file and offset. `end` is the monotonic time at which the profile ended. The events are
 * made to refer to the new profile's totals.
 */
struct profile *namer_name(struct namer *namer, const struct profile *unnamed, uint64_t end,
                           struct trace_chunk *timeline);
