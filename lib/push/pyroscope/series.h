/*
 * Turns a window into Pyroscope's series, one for each type and service, in parts that fit its
 * limits. The same window and plan always give the same parts in the same order, which is what lets
 * a push resume in the middle of a window.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/profile/profile.h"
#include "lib/push/pyroscope/series_plan.h"

struct series_part {
    /* A request with this one part. Such requests, joined, are one request with all their parts. */
    struct buffer body;
    /* Its labels and its profile before compression, which the server's rate limit counts. */
    size_t size;
    /* What a query finds it by, and the sum of its samples, which is never 0. */
    char *type_id;
    char *service;
    uint64_t time;
    uint64_t total;
    /* The same for this part of this series in every window. */
    uint64_t identity;
};

struct series_parts {
    VECTOR_FIELDS(struct series_part);
    /* The labels that they all have, as a query spells them. */
    char *selector;
};

void series_build(const struct series_plan *plan, const struct profile *window,
                  struct series_parts *parts);
void series_parts_deinit(struct series_parts *parts);
