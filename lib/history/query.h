/* The parameters of a query against a history. */
#pragma once

#include "lib/format/pprof/reader.h"
#include "lib/profile/range.h"

/*
 * The other side of a comparison, with which a query shares no data. The side that is read first
 * knows only the other's range, and leaves it the windows and rollups that it has more of. The
 * second takes whatever the first did not, so nothing is on both even if history changes meanwhile.
 */
struct rival {
    struct time_range range;
    /* Joined. It is borrowed. */
    struct range_list taken;
};

struct history_query {
    struct time_range range;
    /* Windows with a higher number are left out. */
    uint64_t last_window;
    struct pprof_wanted wanted;
    /* Zeroed unless this is a side of a comparison. */
    struct rival rival;
    /*
     * Unless NULL, it is called after each entry with the profile that the entry was added to,
     * which it may replace with another open one. If it returns false, reading fails with
     * -ECANCELED.
     */
    bool (*on_progress)(void *context, struct profile **profile);
    void *context;
};
