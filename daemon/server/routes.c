#include "daemon/server/routes.h"

#include "daemon/server/feed.h"
#include "daemon/server/query.h"
#include "daemon/server/report.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

#define GO_PREFIX "/debug/pprof/"
#define GO_DEFAULT_DURATION (30 * SECOND)

static void merge_all(struct profile *result, struct profile_list *parts, const struct query *query)
{
    vector_for_each(parts, part)
        profile_merge(result, *part, &query->filter);
    profile_list_deinit(parts);
}

static bool gather_future(struct exchange *exchange, const struct query *query,
                          struct profile *result)
{
    struct subscription subscription;
    int outcome = 1;

    if (feed_subscribe(exchange->feed, &subscription, query->duration, query->rate))
        return exchange_say(exchange, HTTP_TOO_MANY_REQUESTS,
                            "seconds: %d requests are already waiting; try again later",
                            FEED_SUBSCRIPTION_LIMIT);

    while (outcome > 0 && !exchange_is_abandoned(exchange)) {
        struct profile_list parts = {0};

        outcome = feed_wait(exchange->feed, &subscription, &parts);
        merge_all(result, &parts, query);
    }
    feed_unsubscribe(exchange->feed, &subscription);

    if (outcome > 0)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "seconds: keep the connection open in both directions until the reply");
    return outcome == 0 ||
           exchange_say(exchange, HTTP_UNAVAILABLE, "%s before the profile was complete",
                        outcome == -ESHUTDOWN ? "smolderd stopped" : "sampling stalled");
}

static bool gather(struct exchange *exchange, const struct query *query, struct profile *result)
{
    struct profile_list parts = {0};

    if (query->duration)
        return gather_future(exchange, query, result);

    feed_last_minute(exchange->feed, profile_types_need(&query->types, PROFILE_TYPE_OFFCPU),
                     &parts);
    merge_all(result, &parts, query);
    return true;
}

static void write_answer(const struct query *query, const struct profile *result,
                         struct buffer *body)
{
    AUTO_PROFILE struct profile *selected = profile_select(result, &query->types);
    AUTO_PROFILE struct profile *shown = profile_view(selected, query->view);
    struct report report = {shown, .shows_kernel_threads = query->shows_kernel_threads};

    if (query->format->takes_several_streams) {
        query->format->write(&report, body);
        return;
    }
    for (report.stream = 1; report.stream < shown->streams.count; report.stream++)
        query->format->write(&report, body);
}

static void answer_query(struct exchange *exchange, struct query query)
{
    AUTO_PROFILE struct profile *result = profile_create();

    if (query_parse(&query, exchange) && gather(exchange, &query, result)) {

        /* In the daemon's first second there is nothing yet. */
        if (result->end == 0)
            result->begin = result->end = clock_read(CLOCK_REALTIME);

        write_answer(&query, result, &exchange->body);
        exchange->content_type = query.format->content_type;
        if (query.format->write == format_write_pprof)
            exchange->header =
                (struct parameter){"Content-Disposition", "attachment; filename=\"profile.pb.gz\""};
    }
    profile_filter_deinit(&query.filter);
}

static void answer_profile(struct exchange *exchange)
{
    answer_query(exchange, (struct query){.format = format_by_name("pprof")});
}

static void answer_flamegraph(struct exchange *exchange)
{
    answer_query(exchange, (struct query){.format = format_by_name("html")});
}

static void answer_go_profile(struct exchange *exchange)
{
    struct query query = {
        .format = format_by_name("pprof"), .duration = GO_DEFAULT_DURATION, .is_lenient = true};
    const char *type = exchange->path + strlen(GO_PREFIX);

    if (strcmp(type, "profile") != 0 &&
        (!capture_settings_provides(exchange->feed->settings, type) ||
         profile_types_add(&query.types, type)))
        exchange_say(exchange, HTTP_NOT_FOUND,
                     "%.100s: this daemon records no such type; see its --type and --event",
                     exchange->path);
    else
        answer_query(exchange, query);
}

/* Every frame is named already, but pprof gives up if it asks and gets anything but a 200. */
static void answer_go_symbols(struct exchange *exchange)
{
    exchange_say(exchange, HTTP_OK, "num_symbols: 0");
}

static void answer_root(struct exchange *exchange)
{
    exchange_say(exchange, HTTP_FOUND, "see /flamegraph");
    exchange->header = (struct parameter){"Location", "flamegraph"};
}

static void answer_status(struct exchange *exchange)
{
    struct feed_report report = feed_report(exchange->feed);
    AUTO_VECTOR struct interpreter_list interpreters = {0};

    feed_interpreters(exchange->feed, &interpreters);
    exchange->content_type = "application/json";
    report_write_status(&report, &interpreters, &exchange->body);
}

static void answer_metrics(struct exchange *exchange)
{
    struct feed_report report = feed_report(exchange->feed);

    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    report_write_metrics(&report, &exchange->body);
    feed_write_service_metrics(exchange->feed, &exchange->body);
}

static void answer_health(struct exchange *exchange)
{
    if (feed_report(exchange->feed).is_healthy)
        exchange_say(exchange, HTTP_OK, "ok");
    else
        exchange_say(exchange, HTTP_UNAVAILABLE, "sampling has stopped");
}

static const struct route {
    const char *path;
    void (*answer)(struct exchange *exchange);
    bool is_prefix;
} routes[] = {
    {"/", answer_root},
    {"/profile", answer_profile},
    {"/flamegraph", answer_flamegraph},
    {GO_PREFIX "symbol", answer_go_symbols},
    {GO_PREFIX, answer_go_profile, .is_prefix = true},
    {"/status", answer_status},
    {"/metrics", answer_metrics},
    {"/healthz", answer_health},
};

static bool is_allowed(const struct route *route, const char *method)
{
    return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 ||
           (strcmp(method, "POST") == 0 && route->answer == answer_go_symbols);
}

void routes_answer(struct exchange *exchange)
{
    for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
        if (route->is_prefix ? !text_starts_with(exchange->path, route->path)
                             : strcmp(exchange->path, route->path) != 0)
            continue;

        if (is_allowed(route, exchange->method)) {
            route->answer(exchange);
        } else {
            exchange_say(exchange, HTTP_METHOD_NOT_ALLOWED, "%s takes only GET", route->path);
            exchange->header = (struct parameter){"Allow", "GET, HEAD"};
        }
        return;
    }

    exchange_say(exchange, HTTP_NOT_FOUND,
                 "%.100s: no such route; there are /profile, /flamegraph, /debug/pprof/profile, "
                 "/status, /metrics and /healthz",
                 exchange->path);
}
