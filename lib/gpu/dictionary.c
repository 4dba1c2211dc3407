#include "lib/gpu/dictionary.h"

#include "lib/base/vector.h"

#define RENEWAL_SIZE (32U << 20)
#define SIZE_LIMIT (RENEWAL_SIZE + GPU_RING_SIZE)

/* What the allocator and the map take for each. */
#define ENTRY_OVERHEAD 64

struct definition {
    uint64_t type;
    uint64_t words[];
};

static void clear(struct map *map)
{
    struct definition *definition;

    map_for_each(map, definition)
        free(definition);
    map_deinit(map);
}

void gpu_dictionary_deinit(struct gpu_dictionary *dictionary)
{
    clear(&dictionary->current);
    clear(&dictionary->previous);
}

static bool is_valid_path(struct cursor record)
{
    struct gpu_path path = cursor_value(&record, struct gpu_path);

    cursor_take_array(&record, path.native_count, sizeof(struct unwind_frame));
    cursor_take_array(&record, path.python_count + path.waiter_count, sizeof(struct python_frame));
    return !record.failed && path.native_count <= UNWIND_FRAME_LIMIT &&
           path.python_count <= PYTHON_FRAME_LIMIT && path.waiter_count <= PYTHON_FRAME_LIMIT &&
           path.status < UNWIND_STATUS_COUNT && path.status != UNWIND_CONTINUE &&
           !unwind_can_resume(path.status) && path.python_status <= PYTHON_TOO_DEEP;
}

static bool is_valid_code(struct cursor record)
{
    struct gpu_code code = cursor_value(&record, struct gpu_code);

    for (size_t i = 0; i < GPU_CODE_PART_COUNT; i++)
        cursor_take(&record, code.sizes[i]);
    return !record.failed && code.sizes[GPU_CODE_NAME] <= GPU_STRING_LIMIT &&
           code.sizes[GPU_CODE_FILE] <= GPU_STRING_LIMIT &&
           code.sizes[GPU_CODE_LINE_TABLE] <= GPU_LINE_TABLE_LIMIT;
}

static bool is_valid(uint32_t type, struct cursor record)
{
    if (type == GPU_RECORD_PATH)
        return is_valid_path(record);
    if (type == GPU_RECORD_CODE)
        return is_valid_code(record);

    cursor_take(&record, sizeof(struct gpu_name));
    return (type == GPU_RECORD_NAME || type == GPU_RECORD_THREAD) &&
           strlen(cursor_string(&record)) <= GPU_NAME_LIMIT && !record.failed;
}

int gpu_dictionary_add(struct gpu_dictionary *dictionary, uint32_t type, struct cursor record)
{
    struct cursor start = record;
    uint64_t key = cursor_u64(&start);

    if (!is_valid(type, record))
        return -EBADMSG;
    if (map_get(&dictionary->current, key))
        return 0;
    if (dictionary->current_size > SIZE_LIMIT)
        return -ENOSPC;

    struct definition *definition = memory_zeroed(1, sizeof(*definition) + record.left);
    definition->type = type;
    memcpy(definition->words, record.next, record.left);
    map_set(&dictionary->current, key, definition);
    dictionary->current_size += record.left + ENTRY_OVERHEAD;
    return 1;
}

bool gpu_dictionary_renew(struct gpu_dictionary *dictionary)
{
    if (dictionary->current_size < RENEWAL_SIZE)
        return false;

    clear(&dictionary->previous);
    *dictionary = (struct gpu_dictionary){.previous = dictionary->current};
    return true;
}

const void *gpu_dictionary_find(const struct gpu_dictionary *dictionary, enum gpu_record_type type,
                                uint64_t key)
{
    const struct definition *definition = map_get(&dictionary->current, key);

    if (!definition)
        definition = map_get(&dictionary->previous, key);
    return definition && definition->type == type ? definition->words : NULL;
}
