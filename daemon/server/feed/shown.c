#include "daemon/server/feed/shown.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"

#define ENTRY_LIMIT 32

/* The newest entry stays whatever its size. */
#define BYTE_LIMIT (16U << 20)

/* After this, the windows before the slices may have given way to a rollup. */
#define LIFETIME (3600 * SECOND)

#define EDGE_TOLERANCE (2 * MILLISECOND)

static void copy_part(struct open_part *copy, const struct open_part *part)
{
    *copy = (struct open_part){part->last_window, .has_waits = part->has_waits};
    vector_for_each(&part->slices, slice)
        vector_push(&copy->slices, profile_retain(*slice));
}

static size_t count_bytes(const struct shown *shown)
{
    size_t bytes = 0;

    vector_for_each(&shown->entries, entry) {
        vector_for_each(&entry->part.slices, slice)
            bytes += profile_bytes(*slice);
    }
    return bytes;
}

static void drop_oldest(struct shown *shown)
{
    profile_list_deinit(&shown->entries.items[0].part.slices);
    vector_remove(&shown->entries, 0, 1);
}

void shown_deinit(struct shown *shown)
{
    while (shown->entries.count > 0)
        drop_oldest(shown);
    vector_deinit(&shown->entries);
}

void shown_keep(struct shown *shown, struct time_range range, const struct open_part *part)
{
    struct shown_entry entry = {range, .kept_at = clock_now()};

    copy_part(&entry.part, part);
    pthread_mutex_lock(&shown->lock);
    vector_push(&shown->entries, entry);
    while (shown->entries.count > ENTRY_LIMIT ||
           (shown->entries.count > 1 && count_bytes(shown) > BYTE_LIMIT))
        drop_oldest(shown);
    pthread_mutex_unlock(&shown->lock);
}

static bool is_near(uint64_t left, uint64_t right)
{
    return MAXIMUM(left, right) - MINIMUM(left, right) <= EDGE_TOLERANCE;
}

bool shown_find(struct shown *shown, struct time_range range, bool needs_waits,
                struct open_part *part)
{
    const struct shown_entry *found = NULL;

    pthread_mutex_lock(&shown->lock);
    vector_for_each(&shown->entries, entry) {
        if (is_near(entry->range.begin, range.begin) && is_near(entry->range.end, range.end) &&
            (entry->part.has_waits || !needs_waits))
            found = entry;
    }
    if (found)
        copy_part(part, &found->part);
    pthread_mutex_unlock(&shown->lock);
    return found;
}

void shown_trim(struct shown *shown)
{
    pthread_mutex_lock(&shown->lock);
    while (shown->entries.count > 0 && shown->entries.items[0].kept_at + LIFETIME < clock_now())
        drop_oldest(shown);
    pthread_mutex_unlock(&shown->lock);
}
