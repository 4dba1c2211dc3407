/* Writes the gathered profile (gather.h) as the reply to a query. */
#pragma once

#include "daemon/server/api/gather.h"

/*
 * The base is zeroed unless the query is a comparison. If the output is too large, it replaces
 * their profiles with smaller ones. See request.h for what false means.
 */
bool answer_write(struct request *request, const struct query *query, struct gathered *current,
                  struct gathered *base);
