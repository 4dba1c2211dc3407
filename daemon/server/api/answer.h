/* Writes what has been gathered as the reply to a query. */
#pragma once

#include "daemon/server/api/gather.h"

/* The base is zeroed unless the query is a comparison. */
void answer_write(struct exchange *exchange, const struct query *query,
                  const struct gathered *current, const struct gathered *base);
