/* The parameters of a request for a profile. */
#pragma once

#include "daemon/server/http/exchange.h"
#include "lib/capture/settings.h"
#include "lib/format/format.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/derived/view.h"
#include "lib/profile/filter.h"

/* A stretch of the past, of which either end may not have been given. */
struct query_range {
    struct time_range range;
    bool has_begin;
    bool has_end;
};

struct query {
    struct profile_types types;
    bool shows_kernel_threads;
    /* Whether they are left out of data for other tools too. */
    bool drops_kernel_threads;
    /* Whether the types become one column, for a format that has only one. */
    bool fuses;
    const struct format *format;
    /*
     * How long to profile from now. With no duration and no range, the query is for the last
     * minute.
     */
    uint64_t duration;
    uint64_t now;
    struct query_range past;
    struct query_range base;
    enum scaling scaling;
    /* 0 for the daemon's own. */
    uint32_t rate;
    struct profile_filter filter;
    enum frame_view view;
    /* As Go's server does, pass over unknown parameters and a `seconds` that is not a number. */
    bool is_lenient;
    /* The view may ask for the same range again, and must then get the same data. */
    bool is_for_view;
    /*
     * As in Go's heap profiles, `alloc` counts from the daemon's start unless there is a range or a
     * duration, and with a duration `heap` is the change in that time.
     */
    bool has_go_memory;
};

/* The query starts with the route's defaults. Returns false if it has made the reply an error. */
bool query_parse(struct query *query, const struct capture_settings *settings,
                 struct exchange *exchange);

/* Makes the reply an error, and returns false, unless this daemon can supply all of the types. */
bool query_check_types(const struct query *query, const struct capture_settings *settings,
                       struct exchange *exchange);

/* Whether it needs a type that is up to date only at a cut: waits, or a level. */
bool query_needs_cut(const struct query *query);

/* Whether this daemon records any of the types. */
bool query_is_recorded(const struct query *query, const struct capture_settings *settings);
