/* Answers a request for a profile: waits in the queue, gathers the data, and writes the reply. */
#pragma once

#include "daemon/server/api/query.h"
#include "daemon/server/api/request.h"

void profile_request_answer(struct request *request, const struct query *query);
