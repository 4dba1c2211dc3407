/*
 * The source of `rss`. It holds each slice that ends at a boundary until the census has been taken,
 * but only for a limited time.
 */
#include "daemon/collector/sources/resident/census.h"

/* After these times, a slice goes with no reading, or with some services called "unknown". */
#define SCAN_PATIENCE (1500 * MILLISECOND)
#define NAMING_PATIENCE (300 * MILLISECOND)
/* The workers notice that one of them is stuck only in a turn. */
#define TURN_INTERVAL (50 * MILLISECOND)
/* However many requests cut slices, scans take no more than this part of the time. */
#define SCAN_TIME_RATIO 50

struct resident {
    struct census census;
    /* The end of the last slice that needs nothing more. */
    uint64_t settled_until;
};

static int configure(void *state, const struct source_parts *parts)
{
    ((struct resident *)state)->census.parts = parts;
    return (parts->request->measures & MEASURE_RSS) != 0;
}

/* Most processes will still be there at the first boundary, so their names are read early. */
static void start(void *state)
{
    census_scan(&((struct resident *)state)->census);
}

static struct slice *first_in_need(const struct resident *resident)
{
    vector_for_each(&resident->census.parts->slices->open, slice) {
        if ((*slice)->ends_at_boundary && (*slice)->end > resident->settled_until)
            return *slice;
    }
    return NULL;
}

/* Returns whether the slice needs nothing more. */
static bool take_reading(struct census *census, struct slice *slice, uint64_t now)
{
    /* No cut can shorten a slice once a later time has been placed. */
    if (now < slice->end || census->parts->slices->latest + 1 < slice->end)
        return false;

    uint64_t lifetime = MINIMUM(census->cost * SCAN_TIME_RATIO, SECOND);
    uint64_t too_late = slice->end + SCAN_PATIENCE;
    if (census->began_at + lifetime >= slice->end && census->began_at < too_late) {
        if (census->awaited_count > 0 && now < census->ended_at + NAMING_PATIENCE)
            return false;
        census_add_totals(census, slice);
        return true;
    }

    if (now < too_late) {
        census_scan(census);
        return false;
    }

    slice->unread_levels |= MEASURE_RSS;
    slice->profile->incidents[LOSS_RESIDENT_UNREAD]++;
    return true;
}

static uint64_t settle(void *state, const struct turn *turn)
{
    struct resident *resident = state;
    struct slice *slice;

    census_advance(&resident->census);
    while ((slice = first_in_need(resident)) && take_reading(&resident->census, slice, turn->now))
        resident->settled_until = slice->end;
    return slice ? slice->end - 1 : FOREVER;
}

/* The loop takes a turn by itself when a slice ends. */
static uint64_t deadline(const void *state)
{
    const struct slice *slice = first_in_need(state);
    uint64_t now = clock_now();

    return slice && slice->end <= now ? now + TURN_INTERVAL : FOREVER;
}

const struct source resident_source = {
    .state_size = sizeof(struct resident),
    .configure = configure,
    .start = start,
    .settle = settle,
    .deadline = deadline,
};
