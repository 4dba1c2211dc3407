#include "lib/object/perf_map.h"

#include "lib/base/file.h"
#include "lib/base/hash_index.h"

#define TAIL_SIZE 4096

struct question {
    uint64_t address;
    size_t index;
};

void perf_map_deinit(struct perf_map *map)
{
    vector_deinit(&map->entries);
    vector_deinit(&map->names);
    map->consumed = 0;
}

static uint32_t hash_tail(int descriptor, uint64_t end)
{
    char tail[TAIL_SIZE];
    size_t size = MINIMUM(end, sizeof(tail));
    ssize_t length = pread(descriptor, tail, size, (off_t)(end - size));

    return hash_bytes(tail, length > 0 ? (size_t)length : 0);
}

static void add_line(struct perf_map *map, char *line)
{
    char *after_begin;
    char *after_size;
    uint64_t begin = strtoull(line, &after_begin, 16);
    uint64_t size = strtoull(after_begin, &after_size, 16);
    char *name = after_size + strspn(after_size, " \t");

    name[strcspn(name, "\r")] = '\0';
    if (after_size == after_begin || name == after_size || !*name || size > UINT32_MAX)
        return;

    vector_push(&map->entries,
                (struct perf_map_entry){begin, (uint32_t)size, (uint32_t)map->names.count});
    buffer_append_string(&map->names, name);
}

int perf_map_update(struct perf_map *map, int descriptor)
{
    AUTO_BUFFER struct buffer text = {0};

    if (hash_tail(descriptor, map->consumed) != map->tail_hash)
        perf_map_deinit(map);

    /* The start of a file that is too long may name code that has since been replaced. */
    off_t size = lseek(descriptor, 0, SEEK_END);
    int error = size > PERF_MAP_SIZE_LIMIT ? -EFBIG : 0;
    if (!error && lseek(descriptor, (off_t)map->consumed, SEEK_SET) < 0)
        error = -errno;
    if (error || (error = file_read_all(descriptor, PERF_MAP_SIZE_LIMIT - map->consumed, &text))) {
        perf_map_deinit(map);
        return error;
    }

    /* A line with no end yet is still being written. */
    char *line = buffer_text(&text);
    for (char *end; (end = memchr(line, '\n', text.count - (size_t)(line - text.items)));
         line = end + 1) {
        *end = '\0';
        add_line(map, line);
    }

    map->consumed += (uint64_t)(line - text.items);
    map->tail_hash = hash_tail(descriptor, map->consumed);
    return 0;
}

static int compare_questions(const void *left, const void *right)
{
    return COMPARE(((const struct question *)left)->address,
                   ((const struct question *)right)->address);
}

/* One pass over the entries, newest first. Keeping them sorted would cost more, as they overlap. */
void perf_map_find(const struct perf_map *map, const uint64_t *addresses, size_t count,
                   const char **names)
{
    AUTO_VECTOR VECTOR(struct question) open = {0};

    for (size_t i = 0; i < count; i++) {
        vector_push(&open, (struct question){addresses[i], i});
        names[i] = NULL;
    }
    vector_sort(&open, compare_questions);

    for (size_t i = map->entries.count; i-- > 0 && open.count > 0;) {
        const struct perf_map_entry *entry = &map->entries.items[i];
        size_t first = vector_partition_point(&open, question, question->address < entry->begin);
        size_t next = first;

        for (; next < open.count && open.items[next].address - entry->begin < entry->size; next++)
            names[open.items[next].index] = map->names.items + entry->name;
        if (next > first)
            vector_remove(&open, first, next - first);
    }
}
