/*
 * Rejects label filters with unknown keys. A filter on a misspelled key would otherwise match
 * nothing, and the result would look like an idle service.
 */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/api/request.h"

/* Whether this daemon uses every key of the filters. */
bool label_keys_are_current(struct feed *feed, const struct query *query);

/*
 * Makes the reply an error, and returns false, if a filter has a key that this daemon does not use
 * and that nothing which the viewer may see in the query's ranges has. It needs a lane.
 */
bool label_keys_check(struct request *request, const struct query *query);
