#include "daemon/server/api/routes.h"

#include "daemon/server/api/chart_request.h"
#include "daemon/server/api/profile_request.h"
#include "daemon/server/api/report.h"
#include "daemon/server/http/viewer.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/format/page/page.h"
#include "lib/format/pprof/pprof.h"

#define GO_PREFIX "/debug/pprof/"
#define GO_DEFAULT_DURATION (30 * SECOND)

static void answer_query(struct request *request, struct query query)
{
    if (query_parse(&query, request->feed->settings, request->exchange))
        profile_request_answer(request, &query);
    profile_filter_deinit(&query.filter);
}

static void answer_profile(struct request *request)
{
    answer_query(request, (struct query){.format = format_by_name("pprof")});
}

static void answer_flamegraph(struct request *request)
{
    answer_query(request, (struct query){.format = format_by_name("html")});
}

static void answer_go_profile(struct request *request)
{
    struct query query = {
        .format = format_by_name("pprof"), .duration = GO_DEFAULT_DURATION, .is_lenient = true};
    const char *type = request->exchange->path + strlen(GO_PREFIX);
    bool is_available = capture_settings_provides(request->feed->settings, type) ||
                        strcmp(type, PROFILE_TYPE_AWAIT) == 0;

    if (strcmp(type, "profile") != 0 && (!is_available || profile_types_add(&query.types, type)))
        exchange_say(request->exchange, HTTP_NOT_FOUND,
                     "%.100s: this daemon records no such type; see its --type and --event",
                     request->exchange->path);
    else
        answer_query(request, query);
}

static const struct format go_allocs = {"pprof",
                                        ".pb.gz",
                                        "application/octet-stream",
                                        pprof_write_go_allocs,
                                        .takes_several_streams = true,
                                        .is_binary = true};
static const struct format go_heap = {"pprof",
                                      ".pb.gz",
                                      "application/octet-stream",
                                      pprof_write_go_heap,
                                      .takes_several_streams = true,
                                      .is_binary = true};

/* Only pprof has room for both types. Further types or a base make it an ordinary query. */
static void answer_go_memory(struct request *request, const char *type, const struct format *format)
{
    const struct capture_settings *settings = request->feed->settings;
    struct query query = {.format = format_by_name("pprof"), .is_lenient = true};

    profile_types_add(&query.types, type);
    if (!capture_settings_provides(settings, type)) {
        exchange_say(request->exchange, HTTP_NOT_FOUND,
                     "%s: this daemon does not record %s; see its --type", request->exchange->path,
                     type);
    } else if (query_parse(&query, settings, request->exchange)) {
        query.has_go_memory = query.types.count == 1 && !query.base.has_begin;
        if (query.has_go_memory && query.format == format_by_name("pprof")) {
            query.format = format;
            query.types = (struct profile_types){2, {PROFILE_TYPE_ALLOC, PROFILE_TYPE_HEAP}};
        }
        profile_request_answer(request, &query);
    }
    profile_filter_deinit(&query.filter);
}

static void answer_go_allocs(struct request *request)
{
    answer_go_memory(request, PROFILE_TYPE_ALLOC, &go_allocs);
}

static void answer_go_heap(struct request *request)
{
    answer_go_memory(request, PROFILE_TYPE_HEAP, &go_heap);
}

/* Every frame is named already, but pprof gives up if it asks and gets anything but a 200. */
static void answer_go_symbols(struct request *request)
{
    exchange_say(request->exchange, HTTP_OK, "num_symbols: 0");
}

static void answer_root(struct request *request)
{
    request->exchange->content_type = format_by_name("html")->content_type;
    page_write_view(&request->exchange->body);
}

static const struct format page_data = {"view", "", "application/json", page_write_data,
                                        .takes_several_streams = true};

static void answer_view_profile(struct request *request)
{
    answer_query(request, (struct query){.format = &page_data, .is_for_view = true});
}

static void answer_chart(struct request *request)
{
    const struct profile_types *recorded = &request->feed->settings->types;
    struct query query = {.format = &page_data};
    bool has_type = false;

    /* The view must open on a daemon that does not record the usual type. */
    vector_for_each(&request->exchange->parameters, parameter)
        has_type |= strcmp(parameter->name, "type") == 0;
    if (!has_type && !profile_types_need(recorded, PROFILE_TYPE_CPU))
        profile_types_add(&query.types, recorded->names[0]);

    if (query_parse(&query, request->feed->settings, request->exchange))
        chart_request_answer(request, &query);
    profile_filter_deinit(&query.filter);
}

static void answer_status(struct request *request)
{
    struct feed_report report = feed_report(request->feed);
    AUTO_VECTOR struct interpreter_list interpreters = {0};

    /* The list is of files, and does not say who ran them. */
    if (request->exchange->viewer.sees_all)
        feed_interpreters(request->feed, &interpreters);
    request->exchange->content_type = "application/json";
    report_write_status(&report, &interpreters, &request->exchange->viewer,
                        &request->exchange->body);
}

static void answer_metrics(struct request *request)
{
    struct feed_report report = feed_report(request->feed);
    AUTO_VECTOR struct interpreter_list interpreters = {0};

    feed_interpreters(request->feed, &interpreters);
    request->exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    report_write_metrics(&report, &interpreters, &request->exchange->body);
    feed_write_service_metrics(request->feed, &request->exchange->body);
}

static void answer_health(struct request *request)
{
    struct health_verdict verdict = feed_report(request->feed).health;

    if (*verdict.problem)
        exchange_say(request->exchange, HTTP_UNAVAILABLE, "%s", verdict.problem);
    else
        exchange_say(request->exchange, HTTP_OK, "ok");
}

/* Who is answered when there is no token. */
enum audience {
    /* Each local user, with what that user may see. */
    EACH_USER,
    /* Only those who see everything, since a scraper reads no notice. */
    FULL_VIEWERS,
    ANYONE,
};

static const struct route {
    const char *path;
    void (*answer)(struct request *request);
    enum audience audience;
    bool is_prefix;
    bool is_light;
} routes[] = {
    {"/", answer_root, .is_light = true},
    {"/profile", answer_profile},
    {"/flamegraph", answer_flamegraph},
    {GO_PREFIX "symbol", answer_go_symbols, FULL_VIEWERS},
    {GO_PREFIX "allocs", answer_go_allocs, FULL_VIEWERS},
    {GO_PREFIX "heap", answer_go_heap, FULL_VIEWERS},
    {GO_PREFIX, answer_go_profile, FULL_VIEWERS, .is_prefix = true},
    {"/timeline", answer_chart},
    {"/view/profile", answer_view_profile},
    {"/status", answer_status, .is_light = true},
    {"/metrics", answer_metrics, ANYONE, .is_light = true},
    {"/healthz", answer_health, ANYONE, .is_light = true},
};

static bool is_allowed(const struct route *route, const char *method)
{
    return strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0 ||
           (strcmp(method, "POST") == 0 && route->answer == answer_go_symbols);
}

/* Returns false if it has made the reply an error. */
static bool admit(const struct route *route, struct exchange *exchange)
{
    if (!is_allowed(route, exchange->method)) {
        exchange_add_header(exchange, "Allow", "GET, HEAD");
        return exchange_say(exchange, HTTP_METHOD_NOT_ALLOWED, "%s accepts only GET", route->path);
    }

    return route->audience == ANYONE ||
           (viewer_identify(exchange) &&
            (route->audience == EACH_USER || viewer_require_all(exchange)));
}

void routes_answer(void *context, struct exchange *exchange)
{
    struct api *api = context;

    for (const struct route *route = routes; route < routes + ARRAY_SIZE(routes); route++) {
        if (route->is_prefix ? !text_starts_with(exchange->path, route->path)
                             : strcmp(exchange->path, route->path) != 0)
            continue;

        exchange->is_light = route->is_light;
        if (!admit(route, exchange))
            return;
        if (route->answer != answer_health)
            feed_catch_up(api->feed);

        struct request request = request_begin(api, exchange);
        route->answer(&request);
        request_end(&request);
        return;
    }

    exchange_say(exchange, HTTP_NOT_FOUND,
                 "%.100s: no such route; the routes are /, /profile, /flamegraph, /timeline, "
                 "/debug/pprof/profile, /status, /metrics and /healthz",
                 exchange->path);
}
