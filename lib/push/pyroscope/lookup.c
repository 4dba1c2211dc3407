#include "lib/push/pyroscope/lookup.h"

#include <errno.h>

#include "lib/push/pyroscope/query.h"
#include "lib/push/pyroscope/replies.h"

/* Room for 250 services with the longest names that the server takes. */
#define REPLY_LIMIT (1U << 20)
#define QUERY_SECONDS 10

static struct push_answer call(struct push_client *client, const char *path, const json_t *query,
                               const atomic_ullong *deadline)
{
    struct push_method method = {path, "application/json", QUERY_SECONDS, REPLY_LIMIT};
    AUTO_FREE char *text = json_dumps(query, JSON_COMPACT);
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_text(&body, text ?: "");

    struct push_answer answer = push_client_post(client, &method, &body, deadline);
    replies_classify_query(&answer);
    return answer;
}

/*
 * By default a server that cannot read its v2 storage, or has only just been given its first
 * profile, answers every query with nothing. So "nothing" is believed only if it shows something.
 */
static struct push_answer ask_for_any(struct push_client *client, const struct push_parts *parts,
                                      const atomic_ullong *deadline)
{
    json_auto_t *query = query_write_types(parts);
    struct push_answer answer = call(client, QUERY_TYPES_PATH, query, deadline);

    if (answer.outcome == PUSH_ACCEPTED && !query_shows_types(answer.reply))
        return push_answer_make(PUSH_FAILED, "its queries return no profile from any host");
    return answer;
}

static bool is_first_doubt_of_type(const struct push_part *parts, const bool *is_in_doubt,
                                   size_t index)
{
    for (size_t i = 0; i < index && is_in_doubt[index]; i++) {
        if (is_in_doubt[i] && strcmp(parts[i].type_id, parts[index].type_id) == 0)
            return false;
    }
    return is_in_doubt[index];
}

/* One query answers for every part of a type. */
static struct push_answer find_parts(struct push_client *client, const struct push_parts *parts,
                                     const bool *is_in_doubt, bool *is_shown,
                                     const atomic_ullong *deadline)
{
    for (size_t i = 0; i < parts->count; i++) {
        if (!is_first_doubt_of_type(parts->items, is_in_doubt, i))
            continue;

        json_auto_t *query = query_write_series(parts, parts->items[i].type_id);
        struct push_answer answer = call(client, QUERY_SERIES_PATH, query, deadline);
        if (answer.outcome != PUSH_ACCEPTED)
            return answer;
        if (!query_read_series(answer.reply, parts, parts->items[i].type_id, is_shown))
            return push_answer_make(PUSH_REJECTED,
                                    "its queries return different totals for this host's labels; "
                                    "give each host a host label of its own");
    }
    return push_answer_make(PUSH_ACCEPTED, "");
}

/* A server that was hung answers at once, while the requests that it had queued await a flush. */
static void await_flush(void)
{
    struct timespec rest = clock_to_timespec(LOOKUP_FLUSH_DELAY);

    while (clock_nanosleep(CLOCK_MONOTONIC, 0, &rest, &rest) == EINTR)
        continue;
}

struct push_answer lookup_find_stored(struct push_client *client, const struct push_parts *parts,
                                      const bool *is_in_doubt, bool *is_shown,
                                      const atomic_ullong *deadline)
{
    struct push_answer answer = ask_for_any(client, parts, deadline);
    if (answer.outcome != PUSH_ACCEPTED)
        return answer;

    /* At a stop, that second is better spent on sending. */
    if (*deadline == FOREVER)
        await_flush();
    return find_parts(client, parts, is_in_doubt, is_shown, deadline);
}
