/* What each path answers. Called on the connection's thread, which it may keep for a long time. */
#pragma once

#include "daemon/server/api/request.h"

/* An http_handler, whose context is a struct api. */
void routes_answer(void *api, struct exchange *exchange);
