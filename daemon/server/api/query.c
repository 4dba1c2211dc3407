#include "daemon/server/api/query.h"

#include "lib/base/clock.h"
#include "lib/base/input/moment.h"
#include "lib/base/input/nearest.h"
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

static const char *set_switch(bool *is_on, const char *value)
{
    *is_on = strcmp(value, "1") == 0;
    return *is_on || strcmp(value, "0") == 0 ? NULL : "0 or 1";
}

static const char *set_kernel_threads(struct query *query, const char *value)
{
    query->drops_kernel_threads = strcmp(value, "0") == 0;
    return set_switch(&query->shows_kernel_threads, value);
}

static const char *set_fuse(struct query *query, const char *value)
{
    return set_switch(&query->fuses, value);
}

static const char *set_normalize(struct query *query, const char *value)
{
    const char *name = strcmp(value, "1") == 0 ? "total" : strcmp(value, "0") == 0 ? "none" : value;

    return scaling_parse(name, &query->scaling) ? NULL : SCALING_NAMES;
}

static const char *set_moment(struct query *query, uint64_t *moment, bool *is_set,
                              const char *value)
{
    *is_set = true;
    return moment_parse(value, query->now, moment) ? NULL : MOMENT_FORMS;
}

static const char *set_from(struct query *query, const char *value)
{
    return set_moment(query, &query->past.range.begin, &query->past.has_begin, value);
}

static const char *set_to(struct query *query, const char *value)
{
    return set_moment(query, &query->past.range.end, &query->past.has_end, value);
}

static const char *set_base_from(struct query *query, const char *value)
{
    return set_moment(query, &query->base.range.begin, &query->base.has_begin, value);
}

static const char *set_base_to(struct query *query, const char *value)
{
    return set_moment(query, &query->base.range.end, &query->base.has_end, value);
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
    if (strcmp(key, "comm") == 0 && equals[1])
        return set_comm(query, equals + 1);
    return add_condition(query, key, equals + 1);
}

static const struct {
    const char *name;
    const char *(*set)(struct query *query, const char *value);
} setters[] = {
    {"type", set_type},
    {"format", set_format},
    {"seconds", set_seconds},
    {"hz", set_rate},
    {"pid", set_pids},
    {"comm", set_comm},
    {"label", set_label},
    {"frames", set_frames},
    {"kernel_threads", set_kernel_threads},
    {"from", set_from},
    {"to", set_to},
    {"base_from", set_base_from},
    {"base_to", set_base_to},
    {"normalize", set_normalize},
    {"fuse", set_fuse},
};

static bool apply(struct query *query, const struct parameter *parameter, struct exchange *exchange)
{
    struct nearest nearest = {parameter->name};

    for (size_t i = 0; i < ARRAY_SIZE(setters); i++) {
        nearest_offer(&nearest, setters[i].name);
        if (strcmp(parameter->name, setters[i].name) != 0)
            continue;

        const char *expected = setters[i].set(query, parameter->value);
        return !expected ||
               exchange_say(exchange, HTTP_BAD_REQUEST, "%s: expected %s, not '%.100s'",
                            parameter->name, expected, parameter->value);
    }

    return query->is_lenient ||
           exchange_say(exchange, HTTP_BAD_REQUEST,
                        "%.100s: unknown parameter; the nearest is %s. The parameters are type, "
                        "format, frames, seconds, hz, from, to, base_from, base_to, normalize, "
                        "fuse, pid, comm, label and kernel_threads",
                        parameter->name, nearest.best);
}

bool query_check_types(const struct query *query, const struct capture_settings *settings,
                       struct exchange *exchange)
{
    AUTO_BUFFER struct buffer present = {0};

    for (size_t i = 0; i < settings->types.count; i++)
        buffer_format(&present, "%s%s", i > 0 ? ", " : "", settings->types.names[i]);
    for (size_t i = 0; i < query->types.count; i++) {
        if (capture_settings_provides(settings, query->types.names[i]))
            continue;

        if (strcmp(query->types.names[i], PROFILE_TYPE_AWAIT) != 0)
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: there is no '%s', since this daemon records only %s; see "
                                "its --type and --event",
                                query->types.names[i], buffer_text(&present));
        if (!query->duration)
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: await was not recorded for that time, since this daemon "
                                "measures it only on request; use seconds= to profile from now on, "
                                "or add await to its --type");
    }
    return true;
}

bool query_is_recorded(const struct query *query, const struct capture_settings *settings)
{
    for (size_t i = 0; i < query->types.count; i++) {
        if (capture_settings_provides(settings, query->types.names[i]))
            return true;
    }
    return false;
}

bool query_needs_cut(const struct query *query)
{
    for (size_t i = 0; i < query->types.count; i++) {
        if (profile_type_is_level(query->types.names[i]))
            return true;
    }
    return query->has_go_memory || profile_types_need(&query->types, PROFILE_TYPE_OFFCPU);
}

static bool check_order(struct time_range range, const char *prefix, uint64_t now,
                        struct exchange *exchange)
{
    if (range.begin > now)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "%sfrom: %s is in the future; to profile from now on, use seconds=",
                            prefix, moment_format(range.begin).text);
    if (range.begin >= range.end)
        return exchange_say(exchange, HTTP_BAD_REQUEST, "%sfrom: %s is not before %sto, %s", prefix,
                            moment_format(range.begin).text, prefix, moment_format(range.end).text);
    return true;
}

static bool check_ranges(struct query *query, struct exchange *exchange)
{
    struct query_range *past = &query->past;
    const struct query_range *base = &query->base;

    /* Go's route waits unless it is told otherwise. */
    if (query->is_lenient && past->has_begin)
        query->duration = 0;
    if (!past->has_end)
        past->range.end = query->now;

    if (past->has_end && !past->has_begin)
        return exchange_say(exchange, HTTP_BAD_REQUEST, "to: needs from");
    if (past->has_begin && query->duration)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "seconds: cannot be combined with from; seconds= profiles from now on, "
                            "and from= reads the past");
    if (base->has_begin != base->has_end)
        return exchange_say(exchange, HTTP_BAD_REQUEST, "%s",
                            base->has_end ? "base_to: needs base_from"
                                          : "base_from: needs base_to");

    return (!past->has_begin || check_order(past->range, "", query->now, exchange)) &&
           (!base->has_begin || check_order(base->range, "base_", query->now, exchange));
}

bool query_parse(struct query *query, const struct capture_settings *settings,
                 struct exchange *exchange)
{
    query->now = clock_read(CLOCK_REALTIME);
    query->filter.has_owner = !exchange->viewer.sees_all;
    query->filter.owner = exchange->viewer.user;
    vector_for_each(&exchange->parameters, parameter) {
        if (!apply(query, parameter, exchange))
            return false;
    }

    if (!check_ranges(query, exchange))
        return false;
    if (query->rate && !query->duration)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "hz: needs seconds, since the past was sampled at the daemon's rate");

    if (query->types.count == 0)
        profile_types_add(&query->types, PROFILE_TYPE_CPU);
    if (query->types.count > 1 && !query->fuses && !query->format->takes_several_streams &&
        query->format != format_by_name("text"))
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "type: %s can contain only one type; request each type separately, use "
                            "format=html, or add fuse=1",
                            query->format->name);

    /* The past may hold types that are no longer recorded. */
    return query->past.has_begin || query_check_types(query, settings, exchange);
}
