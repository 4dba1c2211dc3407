/* Answers /timeline with a chart of cost over time, from history's outlines and the open window. */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/api/request.h"

void chart_request_answer(struct request *request, const struct query *query);
