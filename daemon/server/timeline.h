/* /timeline: cost over time, and the services and processes that it belongs to. */
#pragma once

#include "daemon/server/query.h"

void timeline_answer(struct exchange *exchange, const struct query *query);
