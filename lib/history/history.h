/*
 * Stores past profiles: closed windows, and coarser rollups of them. They are kept on disk, or in
 * memory if that is not possible.
 *
 * Any thread may call these functions. Adding a window never waits for the disk. history_save and
 * history_tidy do the slow work, and keeper.h runs them on their own threads.
 */
#pragma once

#include <sys/types.h>

#include "lib/history/query.h"
#include "lib/history/status.h"
#include "lib/history/turn.h"
#include "lib/profile/list.h"

struct history;

struct history_settings {
    /* NULL to keep everything in memory. */
    const char *directory;
    uint64_t retention;
    uint64_t size_limit;
};

/* Locks the directory, and makes it for `owner`. Call it before giving up root. Logs a failure. */
int history_create(const struct history_settings *settings, uid_t owner, gid_t group,
                   struct history **history);

/* Finds what is there. Call it next, as the user who will write. Logs a failure. */
int history_open(struct history *history);

void history_destroy(struct history *history);

#define AUTO_HISTORY CLEANUP(history_cleanup)

static inline void history_cleanup(struct history **history)
{
    history_destroy(*history);
}

/* Takes the retention and the size limit. */
void history_set_limits(struct history *history, const struct history_settings *settings);

/* A turn that is not yet held. */
struct turn history_turn(struct history *history);

/* Takes its own reference to a sealed profile. */
void history_add(struct history *history, struct profile *window);

/* The number of the newest window. Numbers only ever grow, across restarts too. */
uint64_t history_last_window(struct history *history);

/* Encodes the windows that were added, and writes whatever is not yet on the disk. */
void history_save(struct history *history);

/* Makes one rollup that is due and returns true, or else removes the expired entries. */
bool history_tidy(struct history *history, uint64_t now);

/* Reads the newest files, which are the ones that a power cut may have damaged. */
void history_check_newest(struct history *history);

struct history_status history_status(struct history *history);

/* The tenants that history has cut since the last call, as a profile's overruns, or NULL. */
struct profile *history_take_overruns(struct history *history);

/*
 * Gives a profile that is still being built, and lists the stretches that it holds. It may have
 * more types than were wanted. Fails only if files cannot be opened, or the query is cancelled.
 */
int history_read(struct history *history, const struct history_query *query,
                 struct profile **profile, struct range_list *covered);

/* Removes the gaps that are only the edge of an entry which was too little within the range to be
 * read. */
void history_drop_false_gaps(struct history *history, struct time_range range,
                             struct range_list *gaps);

/* The same range as profiles with no stacks, no longer than `longest` where such are kept. */
int history_read_outlines(struct history *history, const struct history_query *query,
                          uint64_t longest, struct profile_list *outlines);
