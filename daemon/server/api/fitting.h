/* Shrinks a profile to fit a request's memory. The largest tenants lose detail, but never time. */
#pragma once

#include "daemon/server/api/request.h"
#include "lib/profile/shares/costs.h"

/* As profile_cut_to_size. The feed is told whose detail was cut. */
void fitting_cut(struct feed *feed, struct profile **profile, size_t room);

/* The same, unless the request should move to the large lane instead. See request.h. */
bool fitting_fit(struct request *request, struct profile **profile, size_t room);
