/* A filter on a misspelled key would match nothing, and look like an idle service. */
#pragma once

#include "daemon/server/api/query.h"

/*
 * Makes the reply an error, and returns false, if a filter has a key that this daemon does not use
 * and that nothing which the viewer may see in the query's ranges has.
 */
bool label_keys_check(struct exchange *exchange, const struct query *query);
