#include "daemon/server/timeline.h"

#include "daemon/server/feed.h"
#include "daemon/server/gather.h"
#include "lib/base/clock.h"
#include "lib/format/json.h"
#include "lib/history/encoding.h"
#include "lib/profile/builder.h"
#include "lib/profile/merge.h"

/* Entries are taken apart until there are about this many, and joined until there are no more. */
#define FEWEST_POINTS 100
#define MOST_POINTS 400

#define NAMED_SERIES 6
#define LISTED_OWNERS 300

/* A service, a process or a series, and all that it cost. */
struct owner {
    uint32_t name;
    uint32_t pid;
    uint64_t value;
};

struct owners {
    TABLE(struct owner) table;
};

struct cost {
    uint32_t point;
    uint32_t name;
    uint64_t value;
};

struct timeline {
    const struct query *query;

    struct string_table names;
    struct owners services;
    struct owners processes;
    struct owners series;
    struct range_list points;
    VECTOR(struct cost) costs;
};

static void add_to_owner(struct owners *owners, uint32_t name, uint32_t pid, uint64_t value)
{
    uint32_t index = table_intern(&owners->table, (&(struct owner){name, pid}));

    owners->table.items[index].value += value;
}

static uint32_t name_in(struct timeline *timeline, const struct profile *profile,
                        const struct profile_total *total, const char *key)
{
    const struct profile_label *label = profile_find_label(profile, total->labels, key);

    return string_table_intern(&timeline->names,
                               label && label->text ? profile_string(profile, label->text) : "");
}

static void add_total(struct timeline *timeline, const struct profile *profile,
                      const struct profile_total *total)
{
    const struct query *query = timeline->query;
    const struct profile_label *pid = profile_find_label(profile, total->labels, "pid");
    uint32_t service = name_in(timeline, profile, total, "service");
    uint32_t comm = name_in(timeline, profile, total, "comm");
    bool is_idle = profile_type_is_waiting(
                       profile_string(profile, profile->streams.items[total->stream].type)) &&
                   strcmp(string_table_get(&timeline->names, service), "kernel") == 0;

    if (service)
        add_to_owner(&timeline->services, service, 0, total->value);
    if (pid && !is_idle)
        add_to_owner(&timeline->processes, comm, pid->number, total->value);
    if ((is_idle && !query->shows_kernel_threads) ||
        !profile_filter_accepts(&query->filter, profile, total))
        return;

    bool is_filtered = query->filter.conditions.count > 0 || query->filter.pids.count > 0;
    uint32_t name = is_filtered ? comm : service;
    add_to_owner(&timeline->series, name, 0, total->value);
    vector_push(&timeline->costs,
                (struct cost){(uint32_t)timeline->points.count - 1, name, total->value});
}

static void add_outline(struct timeline *timeline, const struct profile *outline, uint64_t shortest)
{
    struct range_list *points = &timeline->points;
    struct time_range *last = points->count > 0 ? &points->items[points->count - 1] : NULL;
    AUTO_PROFILE struct profile *selected = profile_select(outline, &timeline->query->types);

    /* A moment that holds one sample would be a spike. */
    if (last && last->end == outline->begin &&
        (last->end - last->begin < shortest || outline->end - outline->begin < SECOND / 2))
        last->end = outline->end;
    else
        vector_push(points, (struct time_range){outline->begin, outline->end});

    profile_for_each(&selected->totals, total)
        add_total(timeline, selected, total);
}

static int compare_owners(const void *left, const void *right)
{
    return COMPARE(((const struct owner *)right)->value, ((const struct owner *)left)->value);
}

static void rank(struct owners *owners)
{
    qsort(owners->table.items + 1, owners->table.count - 1, sizeof(struct owner), compare_owners);
}

static json_t *describe_owners(struct timeline *timeline, struct owners *owners)
{
    json_t *list = json_array();

    rank(owners);
    profile_for_each(&owners->table, owner) {
        if (json_array_size(list) < LISTED_OWNERS)
            json_array_append_new(list,
                                  json_pack("{ss so* sI}", "name",
                                            string_table_get(&timeline->names, owner->name), "pid",
                                            owner->pid ? json_integer(owner->pid) : NULL, "value",
                                            (json_int_t)owner->value));
    }
    return list;
}

/* The dearest have a series each, and the rest share the last. */
static json_t *describe_series(struct timeline *timeline)
{
    size_t count = MINIMUM(timeline->series.table.count - 1, (size_t)NAMED_SERIES + 1);
    size_t width = timeline->points.count;
    AUTO_FREE size_t *series_by_name = NEW_ARRAY(size_t, timeline->names.offsets.count);
    AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, count * width);
    const struct owner *ranked = timeline->series.table.items + 1;
    json_t *list = json_array();

    rank(&timeline->series);
    for (size_t i = 0; i < timeline->series.table.count - 1; i++)
        series_by_name[ranked[i].name] = MINIMUM(i, (size_t)NAMED_SERIES);
    vector_for_each(&timeline->costs, cost)
        values[series_by_name[cost->name] * width + cost->point] += cost->value;

    for (size_t i = 0; i < count; i++) {
        const char *name =
            ranked[i].name ? string_table_get(&timeline->names, ranked[i].name) : "[unknown]";
        json_t *numbers = json_array();

        for (size_t point = 0; point < width; point++)
            json_array_append_new(numbers, json_integer((json_int_t)values[i * width + point]));
        json_array_append_new(
            list,
            json_pack("{ss so}", "name", i < NAMED_SERIES ? name : "[others]", "values", numbers));
    }
    return list;
}

static json_t *describe_types(const struct query *query, const struct capture_settings *settings)
{
    struct profile_types types = query->types;
    json_t *list = json_array();

    for (size_t i = 0; i < settings->types.count; i++)
        profile_types_add(&types, settings->types.names[i]);
    if (capture_settings_provides(settings, PROFILE_TYPE_WALL))
        profile_types_add(&types, PROFILE_TYPE_WALL);
    for (size_t i = 0; i < types.count; i++)
        json_array_append_new(list, json_text(types.names[i]));
    return list;
}

static json_int_t milliseconds(uint64_t time)
{
    return (json_int_t)(time / MILLISECOND);
}

static void write_timeline(struct exchange *exchange, const struct query *query,
                           const struct profile_list *outlines)
{
    struct timeline timeline = {query};
    struct owners *all_owners[] = {&timeline.services, &timeline.processes, &timeline.series};
    struct time_range range = query->past.range;
    json_t *points = json_array();

    string_table_init(&timeline.names);
    for (size_t i = 0; i < ARRAY_SIZE(all_owners); i++)
        table_init_keyed(&all_owners[i]->table, offsetof(struct owner, value));

    vector_for_each(outlines, outline)
        add_outline(&timeline, *outline, (range.end - range.begin) / MOST_POINTS);
    vector_for_each(&timeline.points, point)
        json_array_append_new(
            points, json_pack("[II]", milliseconds(point->begin), milliseconds(point->end)));

    exchange->content_type = "application/json";
    json_append(&exchange->body,
                json_pack("{sI sI ss so so so so so}", "from", milliseconds(range.begin), "to",
                          milliseconds(range.end), "unit", profile_type_unit(query->types.names[0]),
                          "types", describe_types(query, exchange->feed->settings), "points",
                          points, "series", describe_series(&timeline), "services",
                          describe_owners(&timeline, &timeline.services), "processes",
                          describe_owners(&timeline, &timeline.processes)),
                0);

    string_table_deinit(&timeline.names);
    for (size_t i = 0; i < ARRAY_SIZE(all_owners); i++)
        table_deinit(&all_owners[i]->table);
    vector_deinit(&timeline.points);
    vector_deinit(&timeline.costs);
}

static bool check(struct exchange *exchange, const struct query *query)
{
    if (!query->past.has_begin)
        return exchange_say(exchange, HTTP_BAD_REQUEST,
                            "from: a timeline needs it, such as now-1h");

    vector_for_each(&query->filter.conditions, condition) {
        if (!encoding_outline_has_label(condition->key))
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "label: a timeline knows only service, comm and pid");
    }
    for (size_t i = 1; i < query->types.count; i++) {
        if (strcmp(profile_type_unit(query->types.names[i]),
                   profile_type_unit(query->types.names[0])) != 0)
            return exchange_say(exchange, HTTP_BAD_REQUEST,
                                "type: a time and a count cannot be added");
    }
    return true;
}

void timeline_answer(struct exchange *exchange, const struct query *query)
{
    struct feed *feed = exchange->feed;
    struct time_range range = query->past.range;
    AUTO_PROFILE_LIST struct profile_list open = {0};
    AUTO_PROFILE_LIST struct profile_list outlines = {0};

    if (!check(exchange, query))
        return;

    struct history_query past = {
        range, feed_open_window(feed, range, query_needs_waits(query), &open), {&query->types}};
    int error = history_read_outlines(feed->keeper.history, &past,
                                      (range.end - range.begin) / FEWEST_POINTS, &outlines);
    if (error) {
        gather_refuse(exchange, error);
        return;
    }
    if (outlines.count == 0 && !query_check_types(query, exchange))
        return;

    if (open.count > 0 && query_is_recorded(query, feed->settings)) {
        struct profile *window = profile_create();

        vector_for_each(&open, slice) {
            AUTO_PROFILE struct profile *outline = encoding_outline(*slice);

            profile_merge(window, outline, NULL);
        }
        vector_push(&outlines, profile_seal(window));
    }
    write_timeline(exchange, query, &outlines);
}
