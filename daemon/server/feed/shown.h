/*
 * Remembers which slices of the open window the browser view has recently shown.
 *
 * The open window keeps growing, and once it has closed it can only be read whole. Keeping the
 * slices lets a later request for exactly the range that was shown, such as a download, get the
 * same data. The slices are kept unfiltered, and each request still sees only what it is allowed
 * to. Any thread may call these functions.
 */
#pragma once

#include <pthread.h>

#include "lib/profile/list.h"
#include "lib/profile/range.h"

/* The part of an answer that is not yet in history. */
struct open_part {
    /* The number of the window before it. */
    uint64_t last_window;
    struct profile_list slices;
    /* Whether the waits that go on were counted at its end. */
    bool has_waits;
};

static inline void open_part_deinit(struct open_part *part)
{
    profile_list_deinit(&part->slices);
}

struct shown_entry {
    struct time_range range;
    struct open_part part;
    uint64_t kept_at;
};

struct shown {
    pthread_mutex_t lock;
    /* Oldest first. */
    VECTOR(struct shown_entry) entries;
};

#define SHOWN_INITIALIZER \
    { \
        PTHREAD_MUTEX_INITIALIZER \
    }

void shown_deinit(struct shown *shown);

/* Takes its own references. `range` is all that the answer covered. */
void shown_keep(struct shown *shown, struct time_range range, const struct open_part *part);

/* Fills an empty part and returns true, if this range was shown, to the millisecond. */
bool shown_find(struct shown *shown, struct time_range range, bool needs_waits,
                struct open_part *part);

/* Drops what is too old. */
void shown_trim(struct shown *shown);
