/*
 * Records in a profile that a tenant went over its share of a resource, and what detail it lost.
 * These notes are sent between smolder's processes and survive merging, but no file stores them.
 */
#pragma once

#include "lib/profile/profile.h"

/* A profile keeps this many notes. Past that, a further tenant is called OVERRUN_OTHERS. */
#define OVERRUN_LIMIT 64
#define OVERRUN_OTHERS "[other tenants]"

/* A tenant's name is cut to this many bytes. */
#define OVERRUN_NAME_LIMIT 200

/*
 * The profile must not be sealed. `tenant` is the process's `service` label where that is known.
 * `resource` is a constant that completes "over its share of", such as "GPU names". Noting the same
 * again is cheap, and keeps the deepest cut.
 */
void profile_add_overrun(struct profile *profile, const char *tenant, const char *resource,
                         enum overrun_cut cut);

void profile_copy_overruns(struct profile *target, const struct profile *source);

/* What was lost, such as "outer frames". */
const char *overrun_cut_text(enum overrun_cut cut);

/* Logs "nginx went over its share of GPU names and lost names; ...". */
void overrun_log(const char *tenant, const char *resource, enum overrun_cut cut);
