#include "daemon/server/feed/overruns.h"

#include <stdio.h>

#include "lib/base/clock.h"

/* The same tenant and resource are logged again after this long, or if the tenant loses more. */
#define REPEAT_AFTER (600 * SECOND)

#define LINES_A_MINUTE 10

/* A new one takes the place of the one that was seen longest ago. */
static struct recent_overrun *find_place(struct overrun_list *list, const char *tenant,
                                         const char *resource)
{
    struct recent_overrun *oldest = list->items;

    for (struct recent_overrun *kept = list->items; kept < list->items + OVERRUNS_KEPT; kept++) {
        if (strcmp(kept->tenant, tenant) == 0 && strcmp(kept->resource, resource) == 0)
            return kept;
        if (kept->seen_at < oldest->seen_at)
            oldest = kept;
    }

    *oldest = (struct recent_overrun){0};
    snprintf(oldest->tenant, sizeof(oldest->tenant), "%s", tenant);
    snprintf(oldest->resource, sizeof(oldest->resource), "%s", resource);
    return oldest;
}

static bool may_log(struct overruns *overruns, uint64_t now)
{
    if (now >= overruns->counted_from + 60 * SECOND) {
        overruns->counted_from = now;
        overruns->line_count = 0;
    }
    return overruns->line_count++ < LINES_A_MINUTE;
}

/* Returns whether to log it. */
static bool add(struct overruns *overruns, const char *tenant, const char *resource,
                enum overrun_cut cut, uint64_t now)
{
    pthread_mutex_lock(&overruns->lock);
    struct recent_overrun *kept = find_place(&overruns->list, tenant, resource);
    bool is_stale = !kept->logged_at || now >= kept->logged_at + REPEAT_AFTER;
    bool logs = (is_stale || cut > kept->cut) && may_log(overruns, now);

    kept->cut = is_stale || cut > kept->cut ? cut : kept->cut;
    kept->seen_at = now;
    kept->logged_at = logs ? now : kept->logged_at;
    pthread_mutex_unlock(&overruns->lock);
    return logs;
}

unsigned overruns_add(struct overruns *overruns, const struct profile *profile,
                      const char *resource, uint64_t now)
{
    unsigned logged = 0;

    profile_for_each(&profile->overruns, overrun) {
        const char *tenant = profile_string(profile, overrun->tenant);
        const char *own_resource = profile_string(profile, overrun->resource);

        if ((!resource || strcmp(resource, own_resource) == 0) &&
            add(overruns, tenant, own_resource, overrun->cut, now)) {
            overrun_log(tenant, own_resource, overrun->cut);
            logged++;
        }
    }
    return logged;
}

struct overrun_list overruns_list(struct overruns *overruns)
{
    pthread_mutex_lock(&overruns->lock);
    struct overrun_list list = overruns->list;
    pthread_mutex_unlock(&overruns->lock);
    return list;
}
