#include "daemon/server/feed/recent.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

#define MINUTE (60 * SECOND)

static void remove_parts(struct recent *recent, size_t index, size_t count)
{
    for (size_t i = index; i < index + count; i++)
        profile_release(recent->parts.items[i].profile);
    vector_remove(&recent->parts, index, count);
}

void recent_deinit(struct recent *recent)
{
    remove_parts(recent, 0, recent->parts.count);
    vector_deinit(&recent->parts);
}

void recent_add(struct recent *recent, const struct capture_slice *slice)
{
    struct recent_part part = {slice->begin, slice->end, profile_retain(slice->profile)};

    vector_push(&recent->parts, part);

    /* A window stays while at least half of it lies within the minute. */
    while (recent->closed_count > 0 &&
           (recent->parts.items[0].begin + recent->parts.items[0].end) / 2 + MINUTE < part.end) {
        remove_parts(recent, 0, 1);
        recent->closed_count--;
    }
}

static struct recent_part open_window(const struct recent *recent)
{
    return (struct recent_part){
        .begin = recent->parts.items[recent->closed_count].begin,
        .end = recent->parts.items[recent->parts.count - 1].end,
    };
}

bool recent_is_interrupted(const struct recent *recent, const struct capture_slice *slice)
{
    return recent->parts.count > recent->closed_count &&
           recent->parts.items[recent->parts.count - 1].profile->end != slice->profile->begin;
}

void recent_open_slices(const struct recent *recent, uint64_t until, struct profile_list *list)
{
    for (size_t i = recent->closed_count; i < recent->parts.count; i++) {
        if (recent->parts.items[i].begin < until)
            vector_push(list, profile_retain(recent->parts.items[i].profile));
    }
}

struct profile *recent_merge_window(const struct recent *recent)
{
    if (recent->parts.count == recent->closed_count + 1)
        return profile_retain(recent->parts.items[recent->closed_count].profile);

    struct profile *window = profile_create();
    for (size_t i = recent->closed_count; i < recent->parts.count; i++)
        profile_merge(window, recent->parts.items[i].profile, NULL);
    return profile_seal(window);
}

void recent_close_window(struct recent *recent, struct profile *window)
{
    struct recent_part part = open_window(recent);

    part.profile = window;
    remove_parts(recent, recent->closed_count, recent->parts.count - recent->closed_count);
    vector_push(&recent->parts, part);
    recent->closed_count++;
}

void recent_last_minute(const struct recent *recent, uint64_t until, struct profile_list *list)
{
    vector_for_each(&recent->parts, part) {
        if (part->begin < until)
            vector_push(list, profile_retain(part->profile));
    }
}
