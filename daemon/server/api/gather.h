/* Collects what a query asks for, from the future, the last minute or history. */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/feed/shown.h"
#include "lib/history/history.h"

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

void gathered_deinit(struct gathered *gathered);

/* Each returns false if it has made the reply an error. */
bool gather_profile(struct exchange *exchange, const struct query *query, struct gathered *result);

/* No data is on both sides. It is an error if that leaves one of them none. */
bool gather_comparison(struct exchange *exchange, const struct query *query,
                       struct gathered *current, struct gathered *base);

/* Gives what the range has of the open window. For a range that the view showed, it is what it had
 * then. */
void gather_open_part(struct feed *feed, const struct query *query, struct time_range range,
                      const struct rival *rival, struct open_part *part);

/* Makes the reply say that history cannot be read. */
bool gather_refuse(struct exchange *exchange, int error);

/* Returns false if it has made the reply an error. */
bool gather_check_range(struct exchange *exchange, struct time_range range);
