/* The parameters of a request for a profile. */
#pragma once

#include "daemon/server/exchange.h"
#include "lib/format/format.h"
#include "lib/profile/filter.h"
#include "lib/profile/types.h"
#include "lib/profile/view.h"

struct query {
    struct profile_types types;
    bool shows_kernel_threads;
    const struct format *format;
    /* 0 for the last minute. */
    uint64_t duration;
    /* 0 for the daemon's own. */
    uint32_t rate;
    struct profile_filter filter;
    enum frame_view view;
    /* As Go's server does, pass over unknown parameters and a `seconds` that is not a number. */
    bool is_lenient;
};

/* The query starts with the route's defaults. Returns false if it has made the reply an error. */
bool query_parse(struct query *query, struct exchange *exchange);
