/* Turns outlines into JSON: cost over time, and the services and processes that it belongs to. */
#pragma once

#include "daemon/server/api/query.h"
#include "lib/profile/list.h"

void chart_write(const struct query *query, const struct capture_settings *settings,
                 const struct profile_list *outlines, const char *notice, struct buffer *output);
