/* The ways to scale the base profile of a diff before it is subtracted from the new profile. */
#pragma once

#include <stdbool.h>

enum scaling {
    /* By the time that each side covers, so that a long range can be compared with a short one. */
    SCALING_RATE,
    /* To the same total, which leaves only changes of share. */
    SCALING_TOTAL,
    SCALING_NONE,
};

#define SCALING_NAMES "rate, total or none"

const char *scaling_name(enum scaling scaling);

/* Returns false if there is no such name. */
bool scaling_parse(const char *name, enum scaling *scaling);
