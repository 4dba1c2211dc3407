#include "lib/gpu/ranges.h"

#include "lib/base/clock.h"
#include "lib/base/vector.h"

/* A process may have this many new ranges at once, and then one more in each interval. */
#define RATION 65536
#define RATION_INTERVAL MILLISECOND
#define FOLD_EAGERLY_FROM (RATION / 2)
#define FOLD_ALL_FROM (RATION - RATION / 8)

/* A range counts once more for each this many bytes of its name. */
#define BYTES_PER_RANGE 128

/* No definition has this key, so it reads as GPU_UNNAMED_RANGE. */
#define UNKNOWN_KEY 1

/* More than the shim's set has, since its threads may race for a bucket. */
#define ALIAS_WAYS (GPU_KEY_WAYS + 4)

/* Newest first. It forgets a key no sooner than the shim does, which then defines it again. */
struct gpu_alias_bucket {
    uint64_t keys[ALIAS_WAYS];
    uint64_t targets[ALIAS_WAYS];
};

struct range {
    struct gpu_name name;
    char text[GPU_RANGE_NAME_SIZE];
};

void gpu_ranges_deinit(struct gpu_ranges *ranges)
{
    gpu_numbers_deinit(&ranges->numbers);
    free(TAKE(ranges->aliases));
}

size_t gpu_ranges_bytes(const struct gpu_ranges *ranges)
{
    return gpu_numbers_bytes(&ranges->numbers) +
           (ranges->aliases ? GPU_KEY_BUCKETS * sizeof(*ranges->aliases) : 0);
}

static void add_alias(struct gpu_ranges *ranges, uint64_t key, uint64_t target)
{
    if (!ranges->aliases)
        ranges->aliases = NEW_ARRAY(struct gpu_alias_bucket, GPU_KEY_BUCKETS);

    struct gpu_alias_bucket *bucket = &ranges->aliases[key % GPU_KEY_BUCKETS];
    memmove(bucket->keys + 1, bucket->keys, (ALIAS_WAYS - 1) * sizeof(key));
    memmove(bucket->targets + 1, bucket->targets, (ALIAS_WAYS - 1) * sizeof(target));
    bucket->keys[0] = key;
    bucket->targets[0] = target;
}

uint64_t gpu_ranges_resolve(struct gpu_ranges *ranges, const struct gpu_dictionary *dictionary,
                            uint64_t key)
{
    if (key == 0)
        return 0;
    if (ranges->drops_names) {
        ranges->has_cut = true;
        return UNKNOWN_KEY;
    }

    for (size_t way = 0; ranges->aliases && way < ALIAS_WAYS; way++) {
        if (ranges->aliases[key % GPU_KEY_BUCKETS].keys[way] == key)
            return ranges->aliases[key % GPU_KEY_BUCKETS].targets[way];
    }
    if (gpu_dictionary_find_range(dictionary, key))
        return key;

    ranges->has_missed = true;
    return UNKNOWN_KEY;
}

static enum gpu_folding choose_folding(struct gpu_ranges *ranges, uint64_t now)
{
    uint64_t regained = (now - MINIMUM(ranges->spent_at, now)) / RATION_INTERVAL;

    ranges->spent -= MINIMUM(ranges->spent, regained);
    ranges->spent_at += regained * RATION_INTERVAL;
    if (ranges->spent >= FOLD_ALL_FROM)
        return GPU_FOLD_ALL;
    return ranges->spent >= FOLD_EAGERLY_FROM ? GPU_FOLD_EAGERLY : GPU_FOLD_PATIENTLY;
}

/* Unlike the shim's keys, it is the same in every epoch. */
static uint64_t key_of(const struct range *range)
{
    return gpu_key_mix_text(hash_mix(GPU_MAGIC, range->name.detail), range->text,
                            strlen(range->text));
}

static void store(struct gpu_ranges *ranges, struct gpu_dictionary *dictionary,
                  const struct range *range)
{
    size_t length = strlen(range->text);
    struct cursor record = cursor_over(range, sizeof(range->name) + length + 1);

    if (gpu_dictionary_add(dictionary, GPU_RECORD_RANGE, record) > 0)
        ranges->spent = MINIMUM(ranges->spent + 1 + length / BYTES_PER_RANGE, (uint64_t)RATION);
}

/* Returns the key of a range with no name, of which several in a row are one. */
static uint64_t store_unnamed(struct gpu_ranges *ranges, struct gpu_dictionary *dictionary,
                              uint64_t parent)
{
    const struct gpu_name *outer = gpu_dictionary_find_range(dictionary, parent);
    struct range range = {{.detail = parent}, GPU_UNNAMED_RANGE};

    ranges->has_cut = true;
    if (!outer || strcmp(gpu_name_text(outer), GPU_UNNAMED_RANGE) == 0)
        return outer ? parent : UNKNOWN_KEY;

    range.name.key = key_of(&range);
    store(ranges, dictionary, &range);
    return range.name.key;
}

int gpu_ranges_define(struct gpu_ranges *ranges, struct gpu_dictionary *dictionary,
                      struct cursor record, uint64_t now)
{
    struct gpu_name given = cursor_value(&record, struct gpu_name);
    const char *text = cursor_string(&record);

    if (record.failed || strlen(text) >= GPU_RANGE_NAME_SIZE)
        return -EBADMSG;
    if (ranges->drops_names || given.key == UNKNOWN_KEY)
        return 0;

    struct range range;
    range.name = (struct gpu_name){given.key, gpu_ranges_resolve(ranges, dictionary, given.detail)};
    if (ranges->keeps_numbers || gpu_dictionary_find_range(dictionary, given.key)) {
        memcpy(range.text, text, strlen(text) + 1);
        store(ranges, dictionary, &range);
        return 0;
    }

    enum gpu_folding folding = choose_folding(ranges, now);
    bool has_folded = gpu_numbers_fold(&ranges->numbers, text, folding, range.text);
    if (has_folded || range.name.detail != given.detail)
        range.name.key = key_of(&range);
    ranges->has_cut |= has_folded && folding == GPU_FOLD_ALL;

    if (ranges->spent < RATION || gpu_dictionary_find_range(dictionary, range.name.key))
        store(ranges, dictionary, &range);
    else
        range.name.key = store_unnamed(ranges, dictionary, range.name.detail);

    if (range.name.key != given.key)
        add_alias(ranges, given.key, range.name.key);
    return 0;
}

void gpu_ranges_describe(struct gpu_ranges *ranges, const struct gpu_dictionary *dictionary,
                         uint64_t key, struct gpu_range_names *names)
{
    uint64_t keys[GPU_RANGE_LIMIT];
    uint32_t count = 0;
    uint32_t shared = 0;

    for (const struct gpu_name *range; key && count < GPU_RANGE_LIMIT;
         key = range ? range->detail : 0) {
        keys[count++] = key;
        range = gpu_dictionary_find_range(dictionary, key);
    }
    while (shared < MINIMUM(count, names->count) && names->keys[shared] == keys[count - 1 - shared])
        shared++;

    names->count = count;
    names->shared_count = shared;
    for (uint32_t i = shared; i < count; i++) {
        const struct gpu_name *range = gpu_dictionary_find_range(dictionary, keys[count - 1 - i]);
        const char *text = range ? gpu_name_text(range) : GPU_UNNAMED_RANGE;

        if (strnlen(text, GPU_RANGE_NAME_SIZE) == GPU_RANGE_NAME_SIZE)
            text = GPU_UNNAMED_RANGE;
        names->keys[i] = keys[count - 1 - i];
        gpu_numbers_fold(&ranges->numbers, text, GPU_FOLD_KNOWN, names->texts[i]);
    }
}
