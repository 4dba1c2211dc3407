/* /timeline: answers from history's outlines and the open window. */
#pragma once

#include "daemon/server/query.h"

void timeline_answer(struct exchange *exchange, const struct query *query);
