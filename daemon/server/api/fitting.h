/* Keeps an answer within its memory. The largest tenants lose detail, never time. */
#pragma once

#include "daemon/server/api/request.h"

/* An upper estimate of the bytes that it takes to gather this profile and write it, but for a call
 * tree. */
size_t fitting_size(const struct profile *profile);

/* If its size is above `room`, replaces the profile with a smaller one that is not sealed. The feed
 * is told whose detail was cut. */
void fitting_cut(struct feed *feed, struct profile **profile, size_t room);

/* The same, unless the request should move to the large lane instead. See request.h. */
bool fitting_fit(struct request *request, struct profile **profile, size_t room);
