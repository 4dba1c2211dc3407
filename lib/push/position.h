/* Stores how far the push has got, beside the history, so that a restart sends nothing twice. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct push_position {
    /* Every window up to this one has been dealt with. */
    uint64_t window;
    /* If not 0, the last window of the entry that is being sent, and how many of its parts are
     * done. */
    uint64_t partial_last;
    uint64_t part_count;
};

/* Returns a descriptor for the file in a history's folder, which is made if need be. */
int position_open(int folder);

/* Fails with -ENOENT if the file is empty, and with -EBADMSG if it makes no sense. */
int position_read(int file, struct push_position *position);

/* One write in place, so it needs no room on a full disk, and a crash leaves it old or new. */
int position_write(int file, const struct push_position *position, bool syncs);

/* The plan by which that entry is being sent, as a line after the position. NULL if there is none.
 */
char *position_read_plan(int file);
int position_write_plan(int file, const char *plan);
