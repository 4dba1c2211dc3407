/*
 * The past: closed windows, and coarser rollups of them, on disk or else in memory.
 *
 * Any thread may call these. Adding a window never waits for the disk. That is left to
 * history_save and history_tidy, which keeper.h runs on threads of their own.
 */
#pragma once

#include <sys/types.h>

#include "lib/format/pprof/reader.h"
#include "lib/profile/list.h"
#include "lib/profile/range.h"

/* What is not on a disk, because there is none or it is full, may take this much. */
#define HISTORY_MEMORY_LIMIT (32ULL << 20)

struct history;

struct history_settings {
    /* NULL to keep everything in memory. */
    const char *directory;
    uint64_t retention;
    uint64_t size_limit;
};

struct history_status {
    struct time_range range;
    uint64_t files;
    uint64_t disk_bytes;
    uint64_t memory_bytes;
    uint64_t damaged_files;
    /* Since the start. */
    uint64_t windows;
    uint64_t rollups;
    uint64_t write_failures;
    uint64_t dropped_windows;
    /* A negative errno, while writing fails. */
    int write_error;
};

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

/* Takes its own reference to a sealed profile. */
void history_add(struct history *history, struct profile *window);

/* The number of the newest window. Numbers only ever grow, across restarts too. */
uint64_t history_last_window(struct history *history);

/* Encodes the windows that were added, and writes whatever is not yet on the disk. */
void history_save(struct history *history);

/* Makes one rollup that is due and returns true, or else removes what has had its time. */
bool history_tidy(struct history *history, uint64_t now);

/* Reads the newest files, which are the ones that a power cut may have damaged. */
void history_check_newest(struct history *history);

struct history_status history_status(struct history *history);

/*
 * Gives a profile that is still being built, and lists the stretches that it holds. It may have
 * more types than were wanted. Fails only if files cannot be opened.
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
