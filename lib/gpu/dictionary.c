#include "lib/gpu/dictionary.h"

#include "lib/base/vector.h"

/* What the allocator takes for each. */
#define ALLOCATION_OVERHEAD 24

struct definition {
    uint32_t type;
    uint32_t bytes;
    uint64_t words[];
};

static void insert(struct gpu_definitions *definitions, struct definition *definition)
{
    map_set(&definitions->by_key, definition->words[0], definition);
    definitions->bytes += definition->bytes;
    definitions->range_bytes += definition->type == GPU_RECORD_RANGE ? definition->bytes : 0;
}

#define TYPE_BIT(type) (1U << (type))
#define ALL_TYPES UINT32_MAX

static bool is_path_from(const struct definition *definition, uint64_t epoch)
{
    return definition->type == GPU_RECORD_PATH &&
           ((const struct shim_path *)definition->words)->epoch >= epoch;
}

/*
 * Forgets definitions of some types until it has freed this much, but for the paths from an epoch
 * on. The map shrinks too.
 */
static void forget_before(struct gpu_definitions *definitions, uint32_t types, size_t bytes,
                          const uint64_t *epoch)
{
    struct map old = definitions->by_key;
    struct definition *definition;
    size_t freed = 0;

    *definitions = (struct gpu_definitions){0};
    map_for_each(&old, definition) {
        if (freed < bytes && (types & TYPE_BIT(definition->type)) &&
            !(epoch && is_path_from(definition, *epoch))) {
            freed += definition->bytes;
            free(definition);
        } else {
            insert(definitions, definition);
        }
    }
    map_deinit(&old);
}

static void forget(struct gpu_definitions *definitions, uint32_t types, size_t bytes)
{
    forget_before(definitions, types, bytes, NULL);
}

void gpu_dictionary_deinit(struct gpu_dictionary *dictionary)
{
    forget(&dictionary->current, ALL_TYPES, SIZE_MAX);
    forget(&dictionary->previous, ALL_TYPES, SIZE_MAX);
}

void gpu_dictionary_renew(struct gpu_dictionary *dictionary)
{
    forget(&dictionary->previous, ALL_TYPES, SIZE_MAX);
    *dictionary = (struct gpu_dictionary){.previous = dictionary->current};
}

size_t gpu_dictionary_stale_bytes(const struct gpu_dictionary *dictionary)
{
    return dictionary->previous.bytes + dictionary->stale_path_bytes;
}

void gpu_dictionary_forget_stale(struct gpu_dictionary *dictionary)
{
    forget(&dictionary->previous, ALL_TYPES, SIZE_MAX);
    if (dictionary->stale_path_bytes > 0)
        forget_before(&dictionary->current, TYPE_BIT(GPU_RECORD_PATH), SIZE_MAX,
                      &dictionary->epoch);
    dictionary->stale_path_bytes = 0;
}

void gpu_dictionary_forget_ranges(struct gpu_dictionary *dictionary)
{
    forget(&dictionary->current, TYPE_BIT(GPU_RECORD_RANGE), SIZE_MAX);
    forget(&dictionary->previous, TYPE_BIT(GPU_RECORD_RANGE), SIZE_MAX);
}

void gpu_dictionary_shrink(struct gpu_dictionary *dictionary)
{
    struct gpu_definitions *current = &dictionary->current;
    size_t wanted = current->bytes / 2;

    if (gpu_dictionary_stale_bytes(dictionary) > 0) {
        gpu_dictionary_forget_stale(dictionary);
        return;
    }

    dictionary->fresh_path_bytes = 0;

    /* Paths go first, since any other definition serves many of them. */
    forget(current, TYPE_BIT(GPU_RECORD_PATH), current->bytes - wanted);
    if (current->bytes > wanted)
        forget(current, ALL_TYPES, current->bytes - wanted);
}

size_t gpu_dictionary_bytes(const struct gpu_dictionary *dictionary)
{
    return dictionary->current.bytes + map_bytes(&dictionary->current.by_key) +
           dictionary->previous.bytes + map_bytes(&dictionary->previous.by_key);
}

struct cursor gpu_path_chains(const struct shim_path *path)
{
    const struct definition *definition = (const struct definition *)path - 1;
    const char *end = (const char *)definition + definition->bytes - ALLOCATION_OVERHEAD;
    const void *begin = shim_path_python(path) + path->python_count + path->waiter_count;

    return cursor_over(begin, (size_t)(end - (const char *)begin));
}

static bool are_valid_chains(struct cursor chains)
{
    struct runtime_chain chain;
    size_t frame_count = 0;

    for (size_t count = 0; chains.left > 0; count++) {
        if (count == RUNTIME_ATTACHMENT_LIMIT || !gpu_chains_next(&chains, &chain) ||
            chain.status > RUNTIME_TOO_DEEP)
            return false;
        frame_count += chain.frame_count;
    }
    return frame_count <= RUNTIME_FRAME_LIMIT;
}

static bool is_valid_function(struct cursor record)
{
    cursor_take(&record, cursor_value(&record, struct gpu_function).size);
    return !record.failed;
}

static bool is_valid(uint32_t type, struct cursor record)
{
    if (type == GPU_RECORD_PATH)
        return shim_path_take(&record) && are_valid_chains(record);
    if (type == GPU_RECORD_CODE)
        return shim_code_is_valid(record);
    if (type == GPU_RECORD_FUNCTION)
        return is_valid_function(record);

    cursor_take(&record, sizeof(struct gpu_name));
    return (type == GPU_RECORD_NAME || type == GPU_RECORD_THREAD || type == GPU_RECORD_RANGE) &&
           strlen(cursor_string(&record)) <= GPU_NAME_LIMIT && !record.failed;
}

static void count_path(struct gpu_dictionary *dictionary, const struct definition *definition)
{
    const struct shim_path *path = (const struct shim_path *)definition->words;

    if (path->epoch > dictionary->epoch) {
        dictionary->epoch = path->epoch;
        dictionary->stale_path_bytes += dictionary->fresh_path_bytes;
        dictionary->fresh_path_bytes = 0;
    }
    dictionary->fresh_path_bytes += definition->bytes;
}

int gpu_dictionary_add(struct gpu_dictionary *dictionary, uint32_t type, struct cursor record)
{
    struct cursor start = record;
    uint64_t key = cursor_u64(&start);

    if (!is_valid(type, record))
        return -EBADMSG;
    if (map_get(&dictionary->current.by_key, key))
        return 0;

    struct definition *definition = memory_zeroed(1, sizeof(*definition) + record.left);
    definition->type = type;
    definition->bytes = (uint32_t)(sizeof(*definition) + record.left + ALLOCATION_OVERHEAD);
    memcpy(definition->words, record.next, record.left);
    insert(&dictionary->current, definition);
    if (type == GPU_RECORD_PATH)
        count_path(dictionary, definition);
    return 1;
}

const void *gpu_dictionary_find(const struct gpu_dictionary *dictionary, enum gpu_record_type type,
                                uint64_t key)
{
    const struct definition *definition = map_get(&dictionary->current.by_key, key);

    if (!definition)
        definition = map_get(&dictionary->previous.by_key, key);
    return definition && definition->type == type ? definition->words : NULL;
}

const struct gpu_name *gpu_dictionary_find_range(const struct gpu_dictionary *dictionary,
                                                 uint64_t key)
{
    return gpu_dictionary_find(dictionary, GPU_RECORD_RANGE, key)
               ?: gpu_dictionary_find(dictionary, GPU_RECORD_NAME, key);
}
