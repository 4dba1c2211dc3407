#include "lib/format/common/scaling.h"

#include <string.h>

#include "lib/base/macros.h"

static const char *const names[] = {
    [SCALING_RATE] = "rate",
    [SCALING_TOTAL] = "total",
    [SCALING_NONE] = "none",
};

const char *scaling_name(enum scaling scaling)
{
    return names[scaling];
}

bool scaling_parse(const char *name, enum scaling *scaling)
{
    for (enum scaling candidate = 0; candidate < ARRAY_SIZE(names); candidate++) {
        if (strcmp(name, names[candidate]) == 0) {
            *scaling = candidate;
            return true;
        }
    }
    return false;
}
