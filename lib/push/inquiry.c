#include "lib/push/inquiry.h"

#include <errno.h>
#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/units.h"

#define TYPES_PATH "/querier.v1.QuerierService/ProfileTypes"
#define SERIES_PATH "/querier.v1.QuerierService/SelectSeries"
/* How far before the window the server should have something, from any host. */
#define LOOKBACK (3600 * SECOND)
/* A query's range starts and ends this far out, since the storages differ on its edges. */
#define MARGIN (100 * MILLISECOND)
#define RETRY_INTERVAL (5 * SECOND)

static json_int_t to_milliseconds(uint64_t time)
{
    return (json_int_t)(time / MILLISECOND);
}

bool inquiry_shows_part(const json_t *reply, const struct series_part *part)
{
    size_t i, j;
    json_t *series, *point;

    json_array_foreach(json_object_get(reply, "series"), i, series) {
        const char *service;
        json_t *points;

        if (json_unpack(series, "{s[{ss}] so}", "labels", "value", &service, "points", &points) ||
            strcmp(service, part->service) != 0)
            continue;

        json_array_foreach(points, j, point) {
            const char *text;
            uint64_t time;
            double value;

            /* A part that was sent twice shows twice its total until the server compacts. */
            if (json_unpack(point, "{ss sF}", "timestamp", &text, "value", &value) == 0 &&
                units_parse_number(text, 0, INT64_MAX, &time) == 0 &&
                time == part->time / MILLISECOND)
                return value >= 1 && value < 0x1p53 && (uint64_t)value % part->total == 0;
        }
    }
    return false;
}

/*
 * By default a server that cannot read its v2 storage, or has only just been given its first
 * profile, answers every query with nothing. So "nothing" is believed only if it shows something.
 */
static struct push_answer ask_for_any(struct push_client *client, const struct series_parts *parts,
                                      const atomic_ullong *deadline)
{
    uint64_t time = parts->items[0].time;
    json_auto_t *query = json_pack("{sI sI}", "start", to_milliseconds(time - LOOKBACK), "end",
                                   to_milliseconds(time + MARGIN));
    struct push_answer answer = push_client_query(client, TYPES_PATH, query, deadline);

    if (answer.outcome == PUSH_ACCEPTED &&
        json_array_size(json_object_get(answer.reply, "profileTypes")) == 0) {
        answer.outcome = PUSH_FAILED;
        snprintf(answer.message, sizeof(answer.message), "it shows no profile of any host");
    }
    return answer;
}

static struct push_answer ask_for_type(struct push_client *client, const struct series_parts *parts,
                                       const char *type_id, const atomic_ullong *deadline)
{
    uint64_t first = parts->items[0].time;
    uint64_t last = first;

    vector_for_each(parts, part)
        last = MAXIMUM(last, part->time);

    json_auto_t *query = json_pack(
        "{ss ss s[s] sI sI sf}", "profileTypeID", type_id, "labelSelector", parts->selector,
        "groupBy", "service_name", "start", to_milliseconds(first - MARGIN), "end",
        to_milliseconds(last + MARGIN), "step", (double)MILLISECOND / SECOND);
    return push_client_query(client, SERIES_PATH, query, deadline);
}

/* One query answers for every part of a type. */
static struct push_answer find_parts(struct push_client *client, const struct delivery *delivery,
                                     bool *is_stored, const atomic_ullong *deadline)
{
    const struct series_parts *parts = &delivery->parts;
    AUTO_FREE bool *is_answered = NEW_ARRAY(bool, parts->count);
    struct push_answer answer = {PUSH_ACCEPTED};

    for (size_t i = 0; i < parts->count && answer.outcome == PUSH_ACCEPTED; i++) {
        if (is_answered[i] || !delivery->may_be_stored[i])
            continue;

        answer = ask_for_type(client, parts, parts->items[i].type_id, deadline);
        for (size_t j = i; j < parts->count && answer.outcome == PUSH_ACCEPTED; j++) {
            if (strcmp(parts->items[j].type_id, parts->items[i].type_id) != 0)
                continue;

            is_answered[j] = true;
            is_stored[j] =
                delivery->may_be_stored[j] && inquiry_shows_part(answer.reply, &parts->items[j]);
        }
    }
    return answer;
}

/* A server that was hung answers at once, while the requests that it had queued await a flush. */
static void await_flush(void)
{
    struct timespec rest = clock_to_timespec(DELIVERY_FLUSH_DELAY);

    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &rest, &rest) == EINTR)
        continue;
}

/* An empty push tells an outage from a server whose queries alone are closed to us, or broken. */
static enum inquiry_outcome judge_obstacle(struct inquiry *inquiry, struct push_client *client,
                                           uint64_t patience, const atomic_ullong *deadline,
                                           struct push_answer *obstacle)
{
    struct push_answer check = push_client_send(client, &(struct buffer){0}, deadline);
    uint64_t now = clock_now();

    if (check.outcome == PUSH_FAILED) {
        inquiry->gives_up_at = 0;
        *obstacle = check;
        return INQUIRY_SERVER_DOWN;
    }
    if (obstacle->outcome == PUSH_REJECTED)
        return INQUIRY_GIVEN_UP;

    inquiry->gives_up_at = MINIMUM(inquiry->gives_up_at ?: FOREVER, now + patience);
    if (now >= inquiry->gives_up_at)
        return INQUIRY_GIVEN_UP;

    obstacle->pause = MINIMUM(MAXIMUM(obstacle->pause, RETRY_INTERVAL), inquiry->gives_up_at - now);
    return INQUIRY_POSTPONED;
}

struct inquiry_result inquiry_make(struct inquiry *inquiry, struct push_client *client,
                                   struct delivery *delivery, uint64_t patience,
                                   const atomic_ullong *deadline)
{
    AUTO_FREE bool *is_stored = NEW_ARRAY(bool, delivery->parts.count);
    struct inquiry_result result = {.obstacle = ask_for_any(client, &delivery->parts, deadline)};

    if (result.obstacle.outcome == PUSH_ACCEPTED) {
        await_flush();
        result.obstacle = find_parts(client, delivery, is_stored, deadline);
    }
    result.found = delivery_settle_stored(delivery, is_stored);

    if (result.obstacle.outcome == PUSH_ACCEPTED)
        inquiry->gives_up_at = 0;
    else
        result.outcome = judge_obstacle(inquiry, client, patience, deadline, &result.obstacle);

    if (result.outcome == INQUIRY_ANSWERED || result.outcome == INQUIRY_GIVEN_UP)
        delivery_stop_asking(delivery, result.outcome == INQUIRY_ANSWERED);
    return result;
}
