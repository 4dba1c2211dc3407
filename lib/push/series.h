/*
 * Turns a window into Pyroscope's requests: a series for each type and service, in parts that fit
 * its limits. A batch is not atomic there, so each request has one part. The same window always
 * gives the same requests in the same order, which is what lets a push resume in the middle of one.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/profile/profile.h"

/* Pyroscope allows 30, and we add up to six. */
#define SERIES_USER_LABEL_LIMIT 24

struct series_label {
    /* As profiles have it, and as Pyroscope will. */
    char *key;
    char *name;
    /* NULL for one that each sample has its own value of. */
    char *value;
};

struct series_plan {
    VECTOR(struct series_label) labels;
    /* It is made of two other types, so it is sent only when asked for. */
    bool sends_wall;
};

struct series_request {
    struct buffer body;
    /* Before compression, which is what the server's rate limit counts. */
    size_t profile_size;
};

struct series_requests {
    VECTOR_FIELDS(struct series_request);
};

/* Gives the label a name that is legal, and that no other has. A later `host` replaces the first.
 */
void series_plan_add(struct series_plan *plan, const char *key, const char *value);
void series_plan_deinit(struct series_plan *plan);

void series_build(const struct series_plan *plan, const struct profile *window,
                  struct series_requests *requests);
void series_requests_deinit(struct series_requests *requests);
