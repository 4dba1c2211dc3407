#include "daemon/server/api/chart.h"

#include "lib/base/clock.h"
#include "lib/format/encoding/json.h"

/* Neighbours are joined until there are about this many. */
#define MOST_POINTS 400

#define NAMED_SERIES 6
#define LISTED_OWNERS 300

/* A service, a process or a series, and all that it cost. */
struct owner {
    uint32_t name;
    uint32_t pid;
    /* Of a level, this is only what it held at the point `point`. */
    uint64_t value;
    uint32_t point;
    /* The most that `value` has been. */
    uint64_t peak;
};

struct point {
    struct time_range range;
    /* For a level, the outline with the point's last reading, or NULL. */
    const struct profile *reading;
};

struct owners {
    TABLE(struct owner) table;
};

struct cost {
    uint32_t point;
    uint32_t name;
    uint64_t value;
};

struct chart {
    const struct query *query;
    bool is_level;
    /* The last point so far that has a reading. It stays 0 for a sum. */
    uint32_t read_point;

    struct string_table names;
    struct owners services;
    struct owners processes;
    struct owners series;
    VECTOR(struct point) points;
    VECTOR(struct cost) costs;
};

/* A new reading of a level replaces the last. */
static void bring_up_to_date(const struct chart *chart, struct owner *owner)
{
    if (owner->point != chart->read_point)
        owner->value = 0;
    owner->point = chart->read_point;
}

static void add_to_owner(const struct chart *chart, struct owners *owners, uint32_t name,
                         uint32_t pid, uint64_t value)
{
    uint32_t index = table_intern(&owners->table, (&(struct owner){name, pid}));
    struct owner *owner = &owners->table.items[index];

    bring_up_to_date(chart, owner);
    owner->value += value;
    owner->peak = MAXIMUM(owner->peak, owner->value);
}

static uint32_t name_in(struct chart *chart, const struct profile *profile,
                        const struct profile_total *total, const char *key)
{
    uint32_t text = profile_find_text(profile, total->labels, key);

    return string_table_intern(&chart->names, profile_string(profile, text));
}

static void add_total(struct chart *chart, uint32_t point, const struct profile *profile,
                      const struct profile_total *total)
{
    const struct query *query = chart->query;
    if (query->filter.has_owner && !profile_total_is_owned_by(profile, total, query->filter.owner))
        return;

    const struct profile_label *pid = profile_find_label(profile, total->labels, "pid");
    uint32_t service = name_in(chart, profile, total, "service");
    uint32_t comm = name_in(chart, profile, total, "comm");
    bool is_idle = profile_type_is_waiting(
                       profile_string(profile, profile->streams.items[total->stream].type)) &&
                   strcmp(string_table_get(&chart->names, service), "kernel") == 0;

    if (service)
        add_to_owner(chart, &chart->services, service, 0, total->value);
    if (pid && !is_idle)
        add_to_owner(chart, &chart->processes, comm, pid->number, total->value);
    if ((is_idle && !query->shows_kernel_threads) ||
        !profile_filter_accepts(&query->filter, profile, total))
        return;

    bool is_filtered = query->filter.conditions.count > 0 || query->filter.pids.count > 0;
    uint32_t name = is_filtered ? comm : service;
    add_to_owner(chart, &chart->series, name, 0, total->value);
    vector_push(&chart->costs, (struct cost){point, name, total->value});
}

/* Returns the index of the point that the outline belongs to. */
static uint32_t place_outline(struct chart *chart, const struct profile *outline, uint64_t shortest)
{
    size_t count = chart->points.count;
    struct time_range *last = count > 0 ? &chart->points.items[count - 1].range : NULL;

    /* A moment that holds one sample would be a spike. */
    if (last && last->end == outline->begin &&
        (last->end - last->begin < shortest || outline->end - outline->begin < SECOND / 2))
        last->end = outline->end;
    else
        vector_push(&chart->points, (struct point){{outline->begin, outline->end}});
    return (uint32_t)chart->points.count - 1;
}

/* The stream of the first type that was asked for, or the empty one. */
static const struct profile_stream *stream_in(const struct chart *chart,
                                              const struct profile *outline)
{
    return &outline->streams.items[profile_find_stream(outline, chart->query->types.names[0])];
}

static void add_outline(struct chart *chart, const struct profile *outline, uint64_t shortest)
{
    uint32_t point = place_outline(chart, outline, shortest);

    if (chart->is_level) {
        if (stream_in(chart, outline)->level_time)
            chart->points.items[point].reading = outline;
        return;
    }

    AUTO_PROFILE struct profile *selected = profile_select(outline, &chart->query->types);
    profile_for_each(&selected->totals, total)
        add_total(chart, point, selected, total);
}

/* It takes the stream itself, because selecting `heap` also brings the heaps of ended processes. */
static void add_reading(struct chart *chart, uint32_t point)
{
    const struct profile *outline = chart->points.items[point].reading;
    if (!outline)
        return;

    uint32_t stream = profile_find_stream(outline, chart->query->types.names[0]);
    chart->read_point = point;
    profile_for_each(&outline->totals, total) {
        if (total->stream == stream)
            add_total(chart, point, outline, total);
    }
}

static int compare_peaks(const void *left, const void *right)
{
    return COMPARE(((const struct owner *)right)->peak, ((const struct owner *)left)->peak);
}

static int compare_values(const void *left, const void *right)
{
    int order = COMPARE(((const struct owner *)right)->value, ((const struct owner *)left)->value);

    return order ?: compare_peaks(left, right);
}

static void rank(const struct chart *chart, struct owners *owners,
                 int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < owners->table.count; i++)
        bring_up_to_date(chart, &owners->table.items[i]);
    qsort(owners->table.items + 1, owners->table.count - 1, sizeof(struct owner), compare);
}

static json_t *describe_owners(struct chart *chart, struct owners *owners)
{
    json_t *list = json_array();

    rank(chart, owners, compare_values);
    profile_for_each(&owners->table, owner) {
        if (json_array_size(list) < LISTED_OWNERS)
            json_array_append_new(
                list, json_pack("{ss so* sI}", "name", string_table_get(&chart->names, owner->name),
                                "pid", owner->pid ? json_integer(owner->pid) : NULL, "value",
                                (json_int_t)owner->value));
    }
    return list;
}

/* The dearest have a series each, and the rest share the last. */
static json_t *describe_series(struct chart *chart)
{
    size_t count = MINIMUM(chart->series.table.count - 1, (size_t)NAMED_SERIES + 1);
    size_t width = chart->points.count;
    AUTO_FREE size_t *series_by_name = NEW_ARRAY(size_t, chart->names.offsets.count);
    AUTO_FREE uint64_t *values = NEW_ARRAY(uint64_t, count * width);
    const struct owner *ranked = chart->series.table.items + 1;
    json_t *list = json_array();

    /* A service that grew until it was killed has nothing at the end. */
    rank(chart, &chart->series, compare_peaks);
    for (size_t i = 0; i < chart->series.table.count - 1; i++)
        series_by_name[ranked[i].name] = MINIMUM(i, (size_t)NAMED_SERIES);
    vector_for_each(&chart->costs, cost)
        values[series_by_name[cost->name] * width + cost->point] += cost->value;

    for (size_t i = 0; i < count; i++) {
        const char *name =
            ranked[i].name ? string_table_get(&chart->names, ranked[i].name) : "[unknown]";
        json_t *numbers = json_array();

        for (size_t point = 0; point < width; point++) {
            bool is_known = !chart->is_level || chart->points.items[point].reading;

            json_array_append_new(numbers, is_known
                                               ? json_integer((json_int_t)values[i * width + point])
                                               : json_null());
        }
        json_array_append_new(
            list,
            json_pack("{ss so}", "name", i < NAMED_SERIES ? name : "[others]", "values", numbers));
    }
    return list;
}

static json_t *describe_types(const struct query *query, const struct capture_settings *settings)
{
    /* A daemon may have these without being asked for them by name. */
    static const char *const implied[] = {PROFILE_TYPE_CPU, PROFILE_TYPE_OFFCPU, PROFILE_TYPE_WALL,
                                          PROFILE_TYPE_GPU_IDLE, PROFILE_TYPE_LAST_HEAP};
    struct profile_types types = query->types;
    json_t *list = json_array();

    for (size_t i = 0; i < settings->types.count; i++)
        profile_types_add(&types, settings->types.names[i]);
    for (size_t i = 0; i < ARRAY_SIZE(implied); i++) {
        if (capture_settings_provides(settings, implied[i]))
            profile_types_add(&types, implied[i]);
    }
    for (size_t i = 0; i < types.count; i++)
        json_array_append_new(list, json_text(types.names[i]));
    return list;
}

/* A type's name gives the unit only where there is no stream to ask. */
static const char *find_unit(const struct chart *chart, const struct profile_list *outlines)
{
    for (size_t i = outlines->count; i-- > 0;) {
        uint32_t unit = stream_in(chart, outlines->items[i])->unit;

        if (unit)
            return profile_string(outlines->items[i], unit);
    }
    return profile_type_unit(chart->query->types.names[0]);
}

static json_int_t milliseconds(uint64_t time)
{
    return (json_int_t)(time / MILLISECOND);
}

void chart_write(const struct query *query, const struct capture_settings *settings,
                 const struct profile_list *outlines, const char *notice, struct buffer *output)
{
    struct chart chart = {query, profile_type_is_level(query->types.names[0])};
    struct owners *all_owners[] = {&chart.services, &chart.processes, &chart.series};
    struct time_range range = query->past.range;
    json_t *points = json_array();

    string_table_init(&chart.names);
    for (size_t i = 0; i < ARRAY_SIZE(all_owners); i++)
        table_init_keyed(&all_owners[i]->table, offsetof(struct owner, value));

    vector_for_each(outlines, outline)
        add_outline(&chart, *outline, (range.end - range.begin) / MOST_POINTS);
    for (uint32_t point = 0; point < chart.points.count; point++)
        add_reading(&chart, point);
    vector_for_each(&chart.points, point)
        json_array_append_new(points, json_pack("[II]", milliseconds(point->range.begin),
                                                milliseconds(point->range.end)));

    json_append(
        output,
        json_pack("{sI sI so sb so so so so so ss*}", "from", milliseconds(range.begin), "to",
                  milliseconds(range.end), "unit", json_text(find_unit(&chart, outlines)), "level",
                  chart.is_level, "types", describe_types(query, settings), "points", points,
                  "series", describe_series(&chart), "services",
                  describe_owners(&chart, &chart.services), "processes",
                  describe_owners(&chart, &chart.processes), "notice", *notice ? notice : NULL),
        0);

    string_table_deinit(&chart.names);
    for (size_t i = 0; i < ARRAY_SIZE(all_owners); i++)
        table_deinit(&all_owners[i]->table);
    vector_deinit(&chart.points);
    vector_deinit(&chart.costs);
}
