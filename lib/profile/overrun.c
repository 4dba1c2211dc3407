#include "lib/profile/overrun.h"

#include <stdio.h>

#include "lib/base/log.h"
#include "lib/profile/builder.h"

static struct profile_overrun *find_overrun(struct profile *profile, const char *tenant,
                                            const char *resource)
{
    for (size_t i = 1; i < profile->overruns.count; i++) {
        struct profile_overrun *overrun = &profile->overruns.items[i];

        if (strcmp(profile_string(profile, overrun->tenant), tenant) == 0 &&
            strcmp(profile_string(profile, overrun->resource), resource) == 0)
            return overrun;
    }
    return NULL;
}

void profile_add_overrun(struct profile *profile, const char *tenant, const char *resource,
                         enum overrun_cut cut)
{
    /* A copy, also because the caller's may lie in this profile's strings, which can move. */
    char name[OVERRUN_NAME_LIMIT + 1];

    snprintf(name, sizeof(name), "%s", tenant);
    struct profile_overrun *overrun = find_overrun(profile, name, resource);

    if (!overrun) {
        bool is_full = profile->overruns.count > OVERRUN_LIMIT;
        struct profile_overrun key = {
            .tenant = profile_add_string(profile, is_full ? OVERRUN_OTHERS : name),
            .resource = profile_add_string(profile, resource),
        };
        uint32_t index = table_intern(&profile->overruns, &key);

        overrun = &profile->overruns.items[index];
    }
    overrun->cut = MAXIMUM(overrun->cut, (uint32_t)cut);
}

void profile_copy_overruns(struct profile *target, const struct profile *source)
{
    profile_for_each(&source->overruns, overrun)
        profile_add_overrun(target, profile_string(source, overrun->tenant),
                            profile_string(source, overrun->resource), overrun->cut);
}

const char *overrun_cut_text(enum overrun_cut cut)
{
    static const char *const texts[CUT_COUNT] = {
        [CUT_NONE] = "nothing",
        [CUT_THREAD_LABELS] = "thread labels",
        [CUT_PROCESS_LABELS] = "process labels",
        [CUT_NAMES] = "names",
        [CUT_OUTER_FRAMES] = "outer frames",
        [CUT_STACKS] = "stacks",
    };

    return texts[cut];
}

void overrun_log(const char *tenant, const char *resource, enum overrun_cut cut)
{
    log_message("%s went over its share of %s and lost %s; its totals are unchanged", tenant,
                resource, overrun_cut_text(cut));
}
