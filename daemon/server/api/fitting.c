#include "daemon/server/api/fitting.h"

#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/shares.h"

#define ROUND_LIMIT 4

/* Each is there twice while it is copied. Few stacks are in a hash index, but all the rest are. */
#define BYTES_PER_STACK 28
#define BYTES_PER_OTHER_ENTRY 150
#define COPIES_OF_TEXT 4

size_t fitting_size(const struct profile *profile)
{
    size_t others = profile->totals.count + profile->symbols.count + profile->frames.count +
                    profile->labels.count + profile->strings.offsets.count / 2;

    return profile->stacks.count * BYTES_PER_STACK + others * BYTES_PER_OTHER_ENTRY +
           profile->strings.bytes.count * COPIES_OF_TEXT;
}

void fitting_cut(struct feed *feed, struct profile **profile, size_t room)
{
    for (int round = 0; round < ROUND_LIMIT && fitting_size(*profile) > room; round++) {
        double part = (double)room / (double)fitting_size(*profile);
        struct profile_budget budget = {(size_t)(part * (double)profile_weight(*profile)),
                                        MERGE_RESOURCE};
        struct profile *smaller = profile_shrink(*profile, budget);

        if (!smaller)
            break;
        profile_release(*profile);
        *profile = smaller;
    }
    overruns_add(&feed->overruns, *profile, MERGE_RESOURCE, clock_now());
}

bool fitting_fit(struct request *request, struct profile **profile, size_t room)
{
    if (fitting_size(*profile) > room && !request_must_cut(request))
        return false;

    fitting_cut(request->feed, profile, room);
    return request_is_wanted(request);
}
