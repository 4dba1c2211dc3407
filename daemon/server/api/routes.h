/*
 * Routes each HTTP path to its handler. It runs on the connection's thread, and may block for long.
 */
#pragma once

#include "daemon/server/api/request.h"

/* An http_handler, whose context is a struct api. */
void routes_answer(void *api, struct exchange *exchange);
