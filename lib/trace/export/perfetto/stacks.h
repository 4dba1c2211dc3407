/* Interns the stacks of each chunk's profile as Perfetto call stacks, in bounded memory. */
#pragma once

#include "lib/profile/derived/merge.h"
#include "lib/trace/export/perfetto/writer.h"

/* A zeroed one needs only its writer. */
struct perfetto_stacks {
    struct perfetto_writer *writer;
    /* What has been defined, so that a later chunk's like stack gets the same id. */
    struct profile *known;
    struct profile_copier copier;
    /* By index in `known`, the id, or 0. A frame has one for each function that is inlined. */
    struct perfetto_ids {
        VECTOR_FIELDS(uint64_t);
    } mapping_ids, frame_ids, stack_ids;
    uint64_t last_mapping_id;
    uint64_t last_frame_id;
    uint64_t last_stack_id;
};

/* Borrows the profile until the next call. */
void perfetto_stacks_begin(struct perfetto_stacks *stacks, const struct profile *profile);

/* The id of a total's stack, or 0 if it has none. */
uint64_t perfetto_stacks_intern(struct perfetto_stacks *stacks, uint32_t total);

void perfetto_stacks_deinit(struct perfetto_stacks *stacks);
