#include "lib/push/pyroscope/query.h"

#include "lib/base/clock.h"
#include "lib/base/input/units.h"

#define LOOKBACK (3600 * SECOND)
/* A range starts and ends this far out, since the storages differ on its edges. */
#define MARGIN (100 * MILLISECOND)

static json_int_t to_milliseconds(uint64_t time)
{
    return (json_int_t)(time / MILLISECOND);
}

json_t *query_write_types(const struct push_parts *parts)
{
    uint64_t time = parts->items[0].time;

    return json_pack("{sI sI}", "start", to_milliseconds(time - LOOKBACK), "end",
                     to_milliseconds(time + MARGIN));
}

bool query_shows_types(const json_t *reply)
{
    return json_array_size(json_object_get(reply, "profileTypes")) > 0;
}

json_t *query_write_series(const struct push_parts *parts, const char *type_id)
{
    uint64_t first = parts->items[0].time;
    uint64_t last = first;

    vector_for_each(parts, part)
        last = MAXIMUM(last, part->time);

    return json_pack("{ss ss s[s] sI sI sf}", "profileTypeID", type_id, "labelSelector",
                     parts->selector, "groupBy", "service_name", "start",
                     to_milliseconds(first - MARGIN), "end", to_milliseconds(last + MARGIN), "step",
                     (double)MILLISECOND / SECOND);
}

static const struct push_part *find_part(const struct push_parts *parts, const char *type_id,
                                         const char *service, uint64_t millisecond)
{
    vector_for_each(parts, part) {
        if (part->time / MILLISECOND == millisecond && strcmp(part->service, service) == 0 &&
            strcmp(part->type_id, type_id) == 0)
            return part;
    }
    return NULL;
}

/* Returns false if the point cannot be ours. */
static bool read_point(json_t *point, const struct push_parts *parts, const char *type_id,
                       const char *service, bool *is_shown)
{
    const char *text;
    uint64_t millisecond;
    double value;

    if (json_unpack(point, "{ss sF}", "timestamp", &text, "value", &value) ||
        units_parse_number(text, 0, INT64_MAX, &millisecond))
        return true;

    const struct push_part *part = find_part(parts, type_id, service, millisecond);
    if (!part)
        return millisecond != parts->items[0].time / MILLISECOND;

    /* A part may be stored in part, or twice until the server compacts. */
    double total = (double)part->total;
    is_shown[part - parts->items] = value == total || value == 2 * total;
    return value <= total || value == 2 * total;
}

bool query_read_series(const json_t *reply, const struct push_parts *parts, const char *type_id,
                       bool *is_shown)
{
    size_t i, j;
    json_t *series, *point;

    json_array_foreach(json_object_get(reply, "series"), i, series) {
        const char *service;
        json_t *points;

        if (json_unpack(series, "{s[{ss}] so}", "labels", "value", &service, "points", &points))
            continue;

        json_array_foreach(points, j, point) {
            if (!read_point(point, parts, type_id, service, is_shown))
                return false;
        }
    }
    return true;
}
