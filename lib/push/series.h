/*
 * Turns a window into Pyroscope's requests: a series for each type and service, in parts that fit
 * its limits. A batch is not atomic there, so each request has one part. The same window always
 * gives the same requests in the same order, which is what lets a push resume in the middle of one.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/profile/profile.h"
#include "lib/push/series_plan.h"

struct series_request {
    struct buffer body;
    /* Before compression, which is what the server's rate limit counts. */
    size_t profile_size;
};

struct series_requests {
    VECTOR_FIELDS(struct series_request);
};

void series_build(const struct series_plan *plan, const struct profile *window,
                  struct series_requests *requests);
void series_requests_deinit(struct series_requests *requests);
