/* A perf map must read the same in two parts as in one, and the last entry for an address holds. */
#include "lib/object/perf_map.h"

#include "lib/base/file.h"
#include "tests/fuzz/support/harness.h"

#define QUESTION_LIMIT 64
#define ENTRY_LIMIT 100

static const struct perf_map_entry *search_every_entry(const struct perf_map *map, uint64_t address)
{
    const struct perf_map_entry *found = NULL;

    vector_for_each(&map->entries, entry) {
        if (address >= entry->begin && address - entry->begin < entry->size)
            found = entry;
    }
    return found;
}

static void check_name(const char *name, const struct perf_map_entry *entry, struct cursor text)
{
    REQUIRE(!name == !entry);
    if (!name)
        return;

    struct cursor line = cursor_at(text, entry->offset);
    const uint8_t *end = memchr(line.next, '\n', line.left);
    REQUIRE(*name && end && memmem(line.next, (size_t)(end - line.next), name, strlen(name)));
}

static void check_search(struct perf_map *map, int file, struct cursor text)
{
    uint64_t addresses[QUESTION_LIMIT];
    const char *names[QUESTION_LIMIT];
    size_t count = MINIMUM(2 * map->entries.count, (size_t)QUESTION_LIMIT);

    for (size_t i = 0; i < count; i++)
        addresses[i] = map->entries.items[i / 2].begin + i % 2 * map->entries.items[i / 2].size;

    perf_map_find(map, file, addresses, count, names);
    for (size_t i = 0; i < count; i++)
        check_name(names[i], search_every_entry(map, addresses[i]), text);
}

void fuzz_one(struct cursor input)
{
    struct cursor text = input;
    AUTO_CLOSE int file = fuzz_file(cursor_split(&input, input.left / 2));
    struct perf_map grown = {ENTRY_LIMIT};
    struct perf_map whole = {ENTRY_LIMIT};

    REQUIRE(perf_map_update(&grown, file) == 0);
    REQUIRE(lseek(file, 0, SEEK_END) >= 0 && file_write_all(file, input.next, input.left) == 0);
    REQUIRE(perf_map_update(&grown, file) == 0 && perf_map_update(&whole, file) == 0);

    REQUIRE(grown.entries.count == whole.entries.count && grown.consumed == whole.consumed);
    REQUIRE(whole.entries.count == 0 ||
            memcmp(grown.entries.items, whole.entries.items,
                   whole.entries.count * vector_item_size(&whole.entries)) == 0);
    check_search(&grown, file, text);
    perf_map_deinit(&grown);
    perf_map_deinit(&whole);
}

void fuzz_make_seeds(void)
{
    FUZZ_SEED_TEXTS("1000 20 JS:*work a.js:1\n1010 40 later\n2000 1 unfinished",
                    "0x00007f0000001000 0x0000000000000080 int Chain.leaf()\r\n",
                    "fffffffffffffff0 ffffffff last\n0 10\tfirst\n");
}
