/* Writes queries about a window's parts for Pyroscope's query API, and reads the replies. */
#pragma once

#include <jansson.h>

#include "lib/push/pyroscope/series.h"

#define QUERY_TYPES_PATH "/querier.v1.QuerierService/ProfileTypes"
#define QUERY_SERIES_PATH "/querier.v1.QuerierService/SelectSeries"

/* Asks for the types that any host has sent in the hour up to the window. */
json_t *query_write_types(const struct push_parts *parts);
bool query_shows_types(const json_t *reply);

/* Asks for each service's total of one type, by the millisecond. */
json_t *query_write_series(const struct push_parts *parts, const char *type_id);

/*
 * Sets `is_shown` for each part of that type whose total the reply has, once or twice, at the
 * part's own millisecond. Returns false if the reply has a total that cannot be ours. Another host
 * then shares our labels and times, and nothing that was shown can be believed.
 */
bool query_read_series(const json_t *reply, const struct push_parts *parts, const char *type_id,
                       bool *is_shown);
