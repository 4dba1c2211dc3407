/* Answers /timeline with a chart of cost over time, from history's outlines and the open window. */
#pragma once

#include "daemon/server/api/query.h"

void chart_request_answer(struct exchange *exchange, const struct query *query);
