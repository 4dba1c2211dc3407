/* Adds the samples of a pprof message to a profile that is being built. */
#pragma once

#include "lib/format/pprof/message.h"
#include "lib/profile/filter.h"

#define PPROF_NO_COLUMN SIZE_MAX

struct pprof_column {
    size_t value;
    /* The column that counts its samples. With none, each entry counts as one. */
    size_t count;
    /* What each value is multiplied by. */
    uint64_t scale;
    uint32_t stream;
};

struct pprof_selection {
    VECTOR(struct pprof_column) columns;
    const struct profile_filter *filter;
    /* Whether stacks that the profile has no room for count as lost, rather than as a problem. */
    bool loses_excess;
};

/* Leaves any problem in the message. */
void pprof_add_samples(struct pprof_message *message, const struct pprof_selection *selection,
                       struct profile *profile);
