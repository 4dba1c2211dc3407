#include "daemon/server/api/fitting.h"

#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/shares.h"

void fitting_cut(struct feed *feed, struct profile **profile, size_t room)
{
    profile_cut_to_size(profile, room, MERGE_RESOURCE);
    overruns_add(&feed->overruns, *profile, MERGE_RESOURCE, clock_now());
}

bool fitting_fit(struct request *request, struct profile **profile, size_t room)
{
    if (profile_working_size(*profile) > room && !request_must_cut(request))
        return false;

    fitting_cut(request->feed, profile, room);
    return request_is_wanted(request);
}
