#include "daemon/server/api/chart_request.h"

#include "daemon/server/api/chart.h"
#include "daemon/server/api/gather.h"
#include "daemon/server/feed/feed.h"
#include "lib/history/encoding.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

/* Rollups give way to their parts until there are about this many. */
#define FEWEST_POINTS 100

static bool check(struct exchange *exchange, const struct query *query)
{
    if (!query->past.has_begin)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "from: a timeline needs it, such as now-1h");

    vector_for_each(&query->filter.conditions, condition) {
        if (!encoding_outline_has_label(condition->key))
            return exchange_say(
                exchange, HTTP_BAD_REQUEST,
                "label: a timeline has no key '%.128s', but only service, comm, pid and uid",
                condition->key);
    }
    for (size_t i = 1; i < query->types.count; i++) {
        if (strcmp(profile_type_unit(query->types.names[i]),
                   profile_type_unit(query->types.names[0])) != 0)
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: a time and a count cannot be added");
    }
    return true;
}

void chart_request_answer(struct exchange *exchange, const struct query *query)
{
    struct feed *feed = exchange->feed;
    struct time_range range = query->past.range;
    CLEANUP(open_part_deinit) struct open_part open = {0};
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    if (!check(exchange, query) || !gather_check_range(exchange, range))
        return;

    gather_open_part(feed, query, range, &(struct rival){0}, &open);
    struct history_query past = {range, open.last_window, {&query->types}};
    int error = history_read_outlines(feed->keeper.history, &past,
                                      (range.end - range.begin) / FEWEST_POINTS, &outlines);
    if (error) {
        gather_refuse(exchange, error);
        return;
    }
    if (outlines.count == 0 && !query_check_types(query, exchange))
        return;

    if (open.slices.count > 0 && query_is_recorded(query, feed->settings)) {
        struct profile *window = profile_create();

        vector_for_each(&open.slices, slice) {
            AUTO_PROFILE struct profile *outline = encoding_outline(*slice);

            profile_merge(window, outline, NULL);
        }
        vector_push(&outlines, profile_seal(window));
    }

    exchange->content_type = "application/json";
    chart_write(query, feed->settings, &outlines, exchange->viewer.notice, &exchange->body);
}
