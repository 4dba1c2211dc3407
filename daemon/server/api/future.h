/*
 * Serves requests for a profile of the coming seconds, by waiting for slices that have yet to
 * arrive. A request holds no lane (http/queue.h) while it waits. request.h says what a result of
 * false means.
 */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/api/request.h"

/*
 * Levels, and waits that go on, are read only at a cut. If the query needs those of the open
 * window, makes a cut, waits for it, and sets the request's `waits_until`. Call it before waiting
 * for a lane, and again in the lane. That returns at once, unless the cut has been lost meanwhile.
 */
bool future_count_waits(struct request *request, const struct query *query);

/* Cuts a sealed profile down to what the request may keep while it waits. It needs a lane. */
bool future_keep(struct request *request, struct profile **profile);

/* Whether the query is for the change in the heap, and so has the heap at its start as a base. */
bool future_shows_change(const struct request *request, const struct query *query);

/*
 * Merges the query's seconds. `*kept` is what future_keep left, or NULL, and may be cut further. If
 * the query shows a change, it becomes the slice that ended at the start.
 */
bool future_gather(struct request *request, const struct query *query, struct profile **kept,
                   struct profile **merged);
