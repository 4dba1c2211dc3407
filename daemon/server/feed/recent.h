/*
 * Keeps the last minute in memory: the closed windows, and the slices of the window that is still
 * open. It has no lock of its own, and relies on the feed's.
 */
#pragma once

#include "lib/capture/capture.h"
#include "lib/profile/list.h"

/* Past this weight (lib/profile/shares/costs.h), a tenant that floods a window loses detail. */
#define RECENT_WINDOW_WEIGHT (1U << 20)

/* What overruns call the budgets. */
#define RECENT_WINDOW_RESOURCE "a window"
#define RECENT_MINUTE_RESOURCE "the last minute"

struct recent_part {
    /* Monotonic. */
    uint64_t begin;
    uint64_t end;
    struct profile *profile;
};

struct recent {
    /* Oldest first. The first `closed_count` are whole windows. */
    VECTOR(struct recent_part) parts;
    size_t closed_count;
    /* How many times its budgets are halved (pressure.h). */
    unsigned halvings;
};

void recent_deinit(struct recent *recent);

/* Takes its own reference. */
void recent_add(struct recent *recent, const struct capture_slice *slice);

/* Whether a slice is not the open window's sequel, because the clock has been set. */
bool recent_is_interrupted(const struct recent *recent, const struct capture_slice *slice);

/* Appends references to the slices of the open window that begin before `until`. */
void recent_open_slices(const struct recent *recent, uint64_t until, struct profile_list *list);

/* Returns the slices of the open window, merged and within a window's budget. It changes nothing.
 */
struct profile *recent_merge_window(const struct recent *recent);

size_t recent_bytes(const struct recent *recent);

/* Whether the open window's slices take so much memory that they should be joined. */
bool recent_is_crowded(const struct recent *recent);

/* Returns a reference to the merged window, or to a smaller copy if the last minute lacks room. */
struct profile *recent_fit_window(const struct recent *recent, struct profile *window);

/* These take the merged window, and put it in place of its slices. The first leaves it open. */
void recent_join_slices(struct recent *recent, struct profile *window);
void recent_close_window(struct recent *recent, struct profile *window);

/* Appends references to the parts that come nearest to making up the minute before `until`. */
void recent_last_minute(const struct recent *recent, uint64_t until, struct profile_list *list);
