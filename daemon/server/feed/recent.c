#include "daemon/server/feed/recent.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/shares/costs.h"
#include "lib/profile/shares/shares.h"

#define MINUTE (60 * SECOND)

/* Past this, the open window's slices are joined into one part. */
#define OPEN_BYTE_LIMIT (16U << 20)

/* What a window may hold if no one floods it. The depth of its stacks may weigh this much more. */
#define WINDOW_ENTRY_LIMIT (4U << 20)
#define WINDOW_DEPTH_WEIGHT (2U << 20)

/* As profile_working_size counts. An answer could hold no more of it. */
#define WINDOW_SIZE_LIMIT (128U << 20)

/*
 * A closed window may take its part of the first by time, or half of what is free if that is more.
 * If no one floods it, it may take its part of the second. Together they stay under the sum.
 */
#define CLOSED_BYTE_BUDGET (32U << 20)
#define BUSY_BYTE_BUDGET (96U << 20)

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

static void fit_open_window(struct profile *window)
{
    profile_stem_flood(window, RECENT_WINDOW_WEIGHT, RECENT_WINDOW_RESOURCE);

    size_t for_depth =
        MINIMUM(profile_weight(window) - profile_entries(window), (size_t)WINDOW_DEPTH_WEIGHT);
    profile_fit(window, WINDOW_ENTRY_LIMIT + for_depth, RECENT_WINDOW_RESOURCE);
}

struct profile *recent_merge_window(const struct recent *recent)
{
    struct profile *first = recent->parts.items[recent->closed_count].profile;
    if (recent->parts.count == recent->closed_count + 1 &&
        profile_weight(first) <= RECENT_WINDOW_WEIGHT)
        return profile_retain(first);

    struct profile *window = profile_create();

    window->entry_limit = SIZE_MAX;
    for (size_t i = recent->closed_count; i < recent->parts.count; i++) {
        profile_merge(window, recent->parts.items[i].profile, NULL);
        fit_open_window(window);
        profile_cut_to_size(&window, WINDOW_SIZE_LIMIT >> recent->halvings, RECENT_WINDOW_RESOURCE);
    }
    return profile_seal(window);
}

static size_t count_bytes(const struct recent *recent, size_t begin, size_t end)
{
    size_t bytes = 0;

    for (size_t i = begin; i < end; i++)
        bytes += profile_bytes(recent->parts.items[i].profile);
    return bytes;
}

size_t recent_bytes(const struct recent *recent)
{
    return count_bytes(recent, 0, recent->parts.count);
}

bool recent_is_crowded(const struct recent *recent)
{
    /* The first part may be the result of the last join, which another would not make smaller. */
    return count_bytes(recent, recent->closed_count + 1, recent->parts.count) > OPEN_BYTE_LIMIT >>
           recent->halvings;
}

struct profile *recent_fit_window(const struct recent *recent, struct profile *window)
{
    struct recent_part open = open_window(recent);
    double part = (double)(open.end - open.begin) / (double)(MINUTE + open.end - open.begin);
    double held = (double)count_bytes(recent, 0, recent->closed_count);
    double budget = CLOSED_BYTE_BUDGET >> recent->halvings;
    double allowance = MAXIMUM(budget * part, (budget - held) / 2);
    double if_busy = MAXIMUM(allowance, (BUSY_BYTE_BUDGET >> recent->halvings) * part);
    AUTO_PROFILE struct profile *stemmed =
        profile_within_bytes(window, (size_t)allowance, RECENT_MINUTE_RESOURCE, true);

    return profile_within_bytes(stemmed, (size_t)if_busy, RECENT_MINUTE_RESOURCE, false);
}

void recent_join_slices(struct recent *recent, struct profile *window)
{
    struct recent_part part = open_window(recent);

    part.profile = window;
    remove_parts(recent, recent->closed_count, recent->parts.count - recent->closed_count);
    vector_push(&recent->parts, part);
}

void recent_close_window(struct recent *recent, struct profile *window)
{
    recent_join_slices(recent, window);
    recent->closed_count++;
}

void recent_last_minute(const struct recent *recent, uint64_t until, struct profile_list *list)
{
    vector_for_each(&recent->parts, part) {
        if (part->begin < until)
            vector_push(list, profile_retain(part->profile));
    }
}
