/*
 * Decides whose processes a request may see, when there is no token. Each connection's thread calls
 * it.
 */
#pragma once

#include "daemon/server/http/exchange.h"

/*
 * Sets the exchange's viewer from its socket, unless that sees everything already. Root, the group
 * `smolder` and the daemon's starter do. Returns false if it has made the reply an error.
 */
bool viewer_identify(struct exchange *exchange);

/* Makes the reply a refusal with the remedy, and returns false, unless everything may be seen. */
bool viewer_require_all(struct exchange *exchange);
