/*
 * Collects the data for a query from the last minute or from history, within the memory of the
 * request's lane. request.h says what a result of false means.
 */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/api/request.h"

struct gathered {
    /* Sealed, with the query's types as its streams and only its kind of frames. */
    struct profile *profile;
    struct range_list gaps;
    /* Joined. The time is more than their length if the clock was set back. */
    struct range_list covered;
    uint64_t covered_time;
    /* Whether some of its range's data is on the other side of a comparison instead. */
    bool has_yielded;
};

#define AUTO_GATHERED CLEANUP(gathered_deinit)

/* Leaves it zeroed. */
void gathered_deinit(struct gathered *gathered);

bool gather_profile(struct request *request, const struct query *query, struct gathered *result);

/* The base alone, for a comparison with the future. */
bool gather_base(struct request *request, const struct query *query, struct gathered *result);

/* Makes the result from slices that have been merged. The caller keeps `merged`, or its
 * replacement. */
bool gather_merged(struct request *request, const struct query *query, struct profile **merged,
                   struct gathered *result);

/* No data is used for both sides. It is an error if that leaves one side with no data. */
bool gather_comparison(struct request *request, const struct query *query, struct gathered *current,
                       struct gathered *base);

/* Gives what the range has of the open window. For a range that the view showed, it is what it had
 * then. */
void gather_open_part(struct request *request, const struct query *query, struct time_range range,
                      const struct rival *rival, struct open_part *part);

/* Makes the reply say that history cannot be read, unless the request itself ended the reading. */
bool gather_refuse(struct request *request, int error);

bool gather_check_range(struct request *request, struct time_range range);
