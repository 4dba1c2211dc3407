/* /timeline: answers from history's outlines and the open window. */
#pragma once

#include "daemon/server/api/query.h"

void timeline_answer(struct exchange *exchange, const struct query *query);
