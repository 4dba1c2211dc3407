#include "lib/profile/memory.h"

#define ENTRY(ID, type, unit, ...) {type, unit},

static const struct {
    const char *type;
    const char *unit;
} built_in_streams[] = {STREAMS(ENTRY)};

static const struct memory_columns columns[] = {
    {PROFILE_TYPE_ALLOC, "alloc_objects", "alloc_space"},
    {PROFILE_TYPE_HEAP, "inuse_objects", "inuse_space"},
    {PROFILE_TYPE_LAST_HEAP, "inuse_objects", "inuse_space"},
};

const struct memory_columns *memory_columns_of_type(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        if (strcmp(type, columns[i].type) == 0)
            return &columns[i];
    }
    return NULL;
}

const struct memory_columns *memory_columns_by_name(const char *column)
{
    for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
        if (strcmp(column, columns[i].objects) == 0 || strcmp(column, columns[i].space) == 0)
            return &columns[i];
    }
    return NULL;
}

static bool is_built_in_memory(const char *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(built_in_streams); i++) {
        if (strcmp(type, built_in_streams[i].type) == 0)
            return strcmp(built_in_streams[i].unit, PROFILE_UNIT_BYTES) == 0;
    }
    return false;
}

bool profile_stream_is_memory(const struct profile *profile, uint32_t index)
{
    const struct profile_stream *stream = &profile->streams.items[index];

    return strcmp(profile_string(profile, stream->unit), PROFILE_UNIT_BYTES) == 0 &&
           (stream->level_time || is_built_in_memory(profile_string(profile, stream->type)));
}

const struct memory_columns *profile_stream_columns(const struct profile *profile, uint32_t stream)
{
    const char *type = profile_string(profile, profile->streams.items[stream].type);

    return profile_stream_is_memory(profile, stream) ? memory_columns_of_type(type) : NULL;
}

struct profile_weights profile_weights_make(const struct profile *profile, uint32_t stream)
{
    struct profile_weights weights = {NEW_ARRAY(bool, profile->streams.count), stream};

    for (uint32_t i = 1; i < profile->streams.count; i++)
        weights.is_memory[i] = profile_stream_is_memory(profile, i);
    return weights;
}

void profile_weights_deinit(struct profile_weights *weights)
{
    free(weights->is_memory);
}
