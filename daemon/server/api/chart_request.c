#include "daemon/server/api/chart_request.h"

#include "daemon/server/api/chart.h"
#include "daemon/server/api/fitting.h"
#include "daemon/server/api/future.h"
#include "daemon/server/api/gather.h"
#include "lib/history/encoding.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"

/* Rollups give way to their parts until there are about this many. */
#define FEWEST_POINTS 100

/* One outline may take this part of the room that is left, and always the least. */
#define OUTLINE_PART 4
#define LEAST_ROOM ((size_t)128 << 10)

struct reading {
    struct request *request;
    struct profile_list outlines;
};

static bool check_types(struct exchange *exchange, const struct profile_types *types)
{
    const char *first = types->names[0];

    for (size_t i = 1; i < types->count; i++) {
        const char *other = types->names[i];

        if (strcmp(profile_type_unit(first), profile_type_unit(other)) != 0)
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: %s and %s have different units, so they cannot be added",
                                first, other);
        if (profile_type_is_level(first) || profile_type_is_level(other))
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: %s is a level, so it cannot be added to another type",
                                profile_type_is_level(first) ? first : other);
    }
    return true;
}

static bool check(struct exchange *exchange, const struct query *query)
{
    if (!query->past.has_begin)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "from: a timeline needs a start time, such as now-1h");

    vector_for_each(&query->filter.conditions, condition) {
        if (!encoding_outline_has_label(condition->key))
            return exchange_say(
                exchange, HTTP_BAD_REQUEST,
                "label: a timeline has no key '%.128s'; its keys are service, comm, pid and uid",
                condition->key);
    }
    return check_types(exchange, &query->types);
}

static bool fit(void *context, struct profile **outline)
{
    const struct reading *reading = context;
    size_t room = request_room(reading->request);

    /* The chart takes about as much again. */
    vector_for_each(&reading->outlines, kept)
        room -= MINIMUM(2 * profile_bytes(*kept), room);
    return fitting_fit(reading->request, outline, MAXIMUM(room / OUTLINE_PART, LEAST_ROOM));
}

static bool add_open_window(struct reading *reading, const struct profile_list *slices)
{
    AUTO_PROFILE struct profile *window = profile_create();

    vector_for_each(slices, slice) {
        AUTO_PROFILE struct profile *outline = encoding_outline(*slice);

        profile_merge(window, outline, NULL);
        if (!fit(reading, &window))
            return false;
    }
    vector_push(&reading->outlines, profile_seal(TAKE(window)));
    return true;
}

static bool read_outlines(struct reading *reading, const struct query *query)
{
    struct request *request = reading->request;
    struct feed *feed = request->feed;
    struct time_range range = query->past.range;
    CLEANUP(open_part_deinit) struct open_part open = {0};

    gather_open_part(request, query, range, &(struct rival){0}, &open);
    struct history_query past = {range, open.last_window, {&query->types}, {{0}}, fit, reading};
    int error = history_read_outlines(
        feed->keeper.history, &past, (range.end - range.begin) / FEWEST_POINTS, &reading->outlines);
    if (error)
        return gather_refuse(request, error);
    if (reading->outlines.count == 0 &&
        !query_check_types(query, feed->settings, request->exchange))
        return false;

    return open.slices.count == 0 || !query_is_recorded(query, feed->settings) ||
           add_open_window(reading, &open.slices);
}

static bool write_chart(struct request *request, void *query)
{
    struct exchange *exchange = request->exchange;
    struct reading reading = {request};
    bool is_read = future_count_waits(request, query) && read_outlines(&reading, query);

    if (is_read) {
        exchange->content_type = "application/json";
        chart_write(query, request->feed->settings, &reading.outlines, exchange->viewer.notice,
                    &exchange->body);
    }
    profile_list_deinit(&reading.outlines);
    return is_read;
}

void chart_request_answer(struct request *request, const struct query *query)
{
    if (check(request->exchange, query) && gather_check_range(request, query->past.range) &&
        request_join(request, false) && future_count_waits(request, query))
        request_run(request, write_chart, (void *)query);
}
