/* What each path answers. Called on the connection's thread, which it may keep for a long time. */
#pragma once

#include "daemon/server/http/exchange.h"

void routes_answer(struct exchange *exchange);
