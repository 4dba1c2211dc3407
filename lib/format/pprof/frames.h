/* Converts a pprof message's strings and locations to a profile's, each when it is first needed. */
#pragma once

#include "lib/format/pprof/message.h"
#include "lib/profile/profile.h"

/* In pprof, the mapping of frames that belong to no module. */
#define PPROF_NO_MODULE "[smolder]"

struct pprof_location {
    uint32_t frame;
    /* The functions that it stands for, inlined ones included. */
    uint16_t depth;
    /* What it means at the root of a stack: an enum loss_reason. */
    uint16_t loss;
};

struct pprof_frames {
    struct pprof_message *message;
    struct profile *profile;
    /* By place in the message's tables. */
    uint32_t *strings;
    struct pprof_location *locations;
};

void pprof_frames_init(struct pprof_frames *frames, struct pprof_message *message,
                       struct profile *profile);
void pprof_frames_deinit(struct pprof_frames *frames);

/* Each leaves any problem in the message. */
uint32_t pprof_frames_string(struct pprof_frames *frames, uint64_t index);
struct pprof_location pprof_frames_location(struct pprof_frames *frames, uint64_t id);

/* The number that stands for a kind in files, whatever becomes of the enum. */
uint32_t pprof_kind_code(enum frame_kind kind);
