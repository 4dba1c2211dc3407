#include "lib/profile/derived/types.h"

#include <errno.h>

#include "lib/base/text.h"
#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/derived/last_heaps.h"
#include "lib/profile/overrun.h"

#define ENTRY(ID, type, unit, ...) {type, unit},

static const struct {
    const char *type;
    const char *unit;
} built_in_types[] = {{PROFILE_TYPE_WALL, PROFILE_UNIT_TIME}, STREAMS(ENTRY)};

bool profile_type_equals(const char *left, const char *right)
{
    return text_equals_loosely(left, right);
}

bool profile_type_is_waiting(const char *type)
{
    return strcmp(type, PROFILE_TYPE_OFFCPU) == 0 || strcmp(type, PROFILE_TYPE_WALL) == 0 ||
           strcmp(type, PROFILE_TYPE_WAKEUP) == 0 || strcmp(type, PROFILE_TYPE_AWAIT) == 0;
}

bool profile_type_is_level(const char *type)
{
    return strcmp(type, PROFILE_TYPE_HEAP) == 0 || strcmp(type, PROFILE_TYPE_RSS) == 0;
}

/* NULL for an event or a probe. */
static const char *built_in_unit(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(built_in_types); i++) {
        if (profile_type_equals(type, built_in_types[i].type))
            return built_in_types[i].unit;
    }
    return NULL;
}

bool profile_type_is_built_in(const char *type)
{
    return built_in_unit(type);
}

char *profile_type_column(const char *type, const char *suffix)
{
    char *name = memory_format("%s%s", type, suffix);

    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return name;
}

const char *profile_type_unit(const char *type)
{
    bool is_clock =
        profile_type_equals(type, "cpu-clock") || profile_type_equals(type, "task-clock");

    return built_in_unit(type) ?: is_clock ? PROFILE_UNIT_TIME : PROFILE_UNIT_COUNT;
}

bool profile_types_has(const struct profile_types *types, const char *type)
{
    for (size_t i = 0; i < types->count; i++) {
        if (profile_type_equals(types->names[i], type))
            return true;
    }
    return false;
}

int profile_types_add(struct profile_types *types, const char *type)
{
    if (profile_types_has(types, type))
        return 0;
    if (!*type || strlen(type) >= PROFILE_TYPE_SIZE || types->count == PROFILE_TYPE_LIMIT)
        return -EINVAL;

    memcpy(types->names[types->count++], type, strlen(type) + 1);
    return 0;
}

int profile_types_add_list(struct profile_types *types, const char *list)
{
    AUTO_FREE char *copy = memory_copy_string(list);
    int error = 0;

    for (char *rest = copy, *type; !error && (type = strsep(&rest, ","));)
        error = profile_types_add(types, type);
    return error;
}

static bool is_part_of_wall(const char *stream)
{
    return strcmp(stream, PROFILE_TYPE_CPU) == 0 || strcmp(stream, PROFILE_TYPE_OFFCPU) == 0;
}

bool profile_types_need(const struct profile_types *types, const char *stream)
{
    return profile_types_has(types, stream) ||
           (profile_types_has(types, PROFILE_TYPE_WALL) && is_part_of_wall(stream)) ||
           (profile_types_has(types, PROFILE_TYPE_HEAP) &&
            strcmp(stream, PROFILE_TYPE_LAST_HEAP) == 0);
}

/* Copies one stream of the source as the type, and gives its totals `state` if that is set. */
static void copy_stream(struct profile_copier *copier, uint32_t from, const char *type,
                        const char *state)
{
    const struct profile_stream *stream = &copier->source->streams.items[from];
    uint32_t to = profile_add_stream_at(copier->target, type,
                                        from ? profile_string(copier->source, stream->unit)
                                             : profile_type_unit(type),
                                        stream->period, stream->level_time);

    profile_for_each(&copier->source->totals, original) {
        struct profile_total total = *original;
        if (total.stream != from)
            continue;

        total.stream = to;
        total.stack = profile_copy_stack(copier, total.stack);
        total.labels = profile_add_label(copier->target, profile_copy_labels(copier, total.labels),
                                         "state", state);
        profile_add_total(copier->target, total);
    }
}

struct profile *profile_select(const struct profile *profile, const struct profile_types *types)
{
    struct profile *result = profile_create();
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    profile_cover(result, profile->begin, profile->end);
    memcpy(result->incidents, profile->incidents, sizeof(result->incidents));
    profile_copy_overruns(result, profile);

    for (size_t i = 0; i < types->count; i++) {
        const char *type = types->names[i];
        uint32_t stream = profile_find_stream(profile, type);

        if (stream || strcmp(type, PROFILE_TYPE_WALL) != 0) {
            copy_stream(&copier, stream, type, NULL);
            if (strcmp(type, PROFILE_TYPE_HEAP) == 0)
                last_heaps_add(&copier, profile_find_stream(result, type));
        } else {
            copy_stream(&copier, profile_find_stream(profile, PROFILE_TYPE_CPU), type, "running");
            copy_stream(&copier, profile_find_stream(profile, PROFILE_TYPE_OFFCPU), type, NULL);
        }
    }
    return profile_seal(result);
}
