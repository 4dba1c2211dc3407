/*
 * Writes the JSON for a chart of cost over time, by service and process. Its input is outlines,
 * which are profiles without stacks (lib/history/encoding.h).
 *
 * A point of a level has the last reading in its time, or null if there was none.
 */
#pragma once

#include "daemon/server/api/query.h"
#include "lib/profile/list.h"

void chart_write(const struct query *query, const struct capture_settings *settings,
                 const struct profile_list *outlines, const char *notice, struct buffer *output);
