/*
 * Lowers the sampling rate while smolder cannot keep up, and restores the rate when it can. Each
 * sample is weighted by its own period, so totals stay correct at any rate.
 *
 * It reads no clock and takes no lock. The feed owns it.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/profile/profile.h"

#define OVERLOAD_CHECK_INTERVAL SECOND

/* A slice that is overdue by more than this is late. */
#define OVERLOAD_LAG_LIMIT (10 * SECOND)

struct overload {
    /* The limit is `full_rate` halved this many times. With 0 there is none. */
    uint32_t halvings;
    uint32_t full_rate;
    /* Since the start. */
    uint64_t reductions;

    /* All times are monotonic. */
    uint64_t changed_at;
    uint64_t strained_at;
    /* Checks in a row that found strain. */
    uint32_t strained_checks;
    /* Times that the strain came back after a rise, each of which doubles the wait for the next. */
    uint32_t relapses;
    bool has_risen;

    /* Since the last check. */
    bool has_news;
    uint64_t samples;
    uint64_t dropped;
};

/* Takes each slice as it arrives. */
void overload_add(struct overload *overload, uint64_t begin, const struct profile *slice);

/*
 * Call at each interval, even if nothing has arrived, with the rate that is in force and the time
 * by which the next slice is to end. Returns whether the limit has changed, which it has logged.
 */
bool overload_check(struct overload *overload, uint32_t rate, uint64_t due, uint64_t now);

/* Samples a second on each CPU, or 0 if there is no limit. */
uint32_t overload_limit(const struct overload *overload);

/* Whether there is a limit, and it can go no lower. */
bool overload_is_at_floor(const struct overload *overload);
