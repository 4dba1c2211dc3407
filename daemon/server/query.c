#include "daemon/server/query.h"

#include "daemon/server/feed.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "lib/capture/settings.h"

#define FILTER_CONDITION_LIMIT 64
#define SHORTEST_PROFILE (100 * MILLISECOND)
#define LONGEST_PROFILE (3600 * SECOND)

/* Each setter returns NULL, or what was expected in place of the value. */

static const char *set_type(struct query *query, const char *value)
{
    return profile_types_add_list(&query->types, value) ? "profile types, such as cpu,offcpu"
                                                        : NULL;
}

static const char *set_kernel_threads(struct query *query, const char *value)
{
    query->shows_kernel_threads = strcmp(value, "1") == 0;
    return query->shows_kernel_threads || strcmp(value, "0") == 0 ? NULL : "0 or 1";
}

static const char *set_format(struct query *query, const char *value)
{
    return format_set_option(&query->format, value);
}

static const char *set_seconds(struct query *query, const char *value)
{
    uint64_t duration = 0;
    int error = units_parse_duration(value, SHORTEST_PROFILE, LONGEST_PROFILE, &duration);

    if (query->is_lenient && (error == -EINVAL || duration == 0))
        return NULL;

    query->duration = duration;
    return error ? "a duration from 0.1 to 3600 seconds" : NULL;
}

static const char *set_rate(struct query *query, const char *value)
{
    return capture_set_rate_option(&query->rate, value);
}

static const char *set_frames(struct query *query, const char *value)
{
    return profile_set_view_option(&query->view, value);
}

static const char *set_pids(struct query *query, const char *value)
{
    return capture_set_pids_option(&query->filter.pids, value);
}

static const char *add_condition(struct query *query, const char *key, const char *value)
{
    if (query->filter.conditions.count == FILTER_CONDITION_LIMIT)
        return "at most " STRINGIFY(FILTER_CONDITION_LIMIT) " filters";

    profile_filter_add(&query->filter, key, value);
    return NULL;
}

static const char *set_comm(struct query *query, const char *value)
{
    /* The kernel keeps 15 bytes of a name, so a longer one could never match. */
    char comm[16];

    snprintf(comm, sizeof(comm), "%s", value);
    text_make_utf8(comm);
    return *value ? add_condition(query, "comm", comm) : "a process's name";
}

static const char *set_label(struct query *query, const char *value)
{
    const char *equals = strchr(value, '=');
    if (!equals || equals == value)
        return "KEY=VALUE";

    AUTO_FREE char *key = memory_format("%.*s", (int)(equals - value), value);
    return add_condition(query, key, equals + 1);
}

static const struct {
    const char *name;
    const char *(*set)(struct query *query, const char *value);
} setters[] = {
    {"type", set_type},   {"format", set_format}, {"seconds", set_seconds},
    {"hz", set_rate},     {"pid", set_pids},      {"comm", set_comm},
    {"label", set_label}, {"frames", set_frames}, {"kernel_threads", set_kernel_threads},
};

static bool apply(struct query *query, const struct parameter *parameter, struct exchange *exchange)
{
    for (size_t i = 0; i < ARRAY_SIZE(setters); i++) {
        if (strcmp(parameter->name, setters[i].name) != 0)
            continue;

        const char *expected = setters[i].set(query, parameter->value);
        return !expected ||
               exchange_say(exchange, HTTP_BAD_REQUEST, "%s: expected %s, not '%.100s'",
                            parameter->name, expected, parameter->value);
    }

    return query->is_lenient ||
           exchange_say(exchange, HTTP_BAD_REQUEST,
                        "%.100s: unknown parameter; there are type, format, frames, seconds, hz, "
                        "pid, comm, label and kernel_threads",
                        parameter->name);
}

static bool check_types(const struct query *query, struct exchange *exchange)
{
    const struct capture_settings *settings = exchange->feed->settings;
    AUTO_BUFFER struct buffer present = {0};

    for (size_t i = 0; i < settings->types.count; i++)
        buffer_format(&present, "%s%s", i > 0 ? ", " : "", settings->types.names[i]);
    for (size_t i = 0; i < query->types.count; i++) {
        if (!capture_settings_provides(settings, query->types.names[i]))
            return exchange_say(
                exchange, HTTP_BAD_REQUEST,
                "type: there is no '%s', since this daemon records %s; see its --type and --event",
                query->types.names[i], buffer_text(&present));
    }

    return query->types.count == 1 || query->format->takes_several_streams ||
           query->format->write == format_write_text ||
           exchange_say(exchange, HTTP_BAD_REQUEST,
                        "type: %s holds one type; ask for each, or for html", query->format->name);
}

bool query_parse(struct query *query, struct exchange *exchange)
{
    vector_for_each(&exchange->parameters, parameter) {
        if (!apply(query, parameter, exchange))
            return false;
    }

    if (query->rate && !query->duration)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "hz: needs seconds, since the past was sampled at the daemon's rate");

    if (query->types.count == 0)
        profile_types_add(&query->types, PROFILE_TYPE_CPU);
    return check_types(query, exchange);
}
