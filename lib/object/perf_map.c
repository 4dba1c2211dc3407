#include "lib/object/perf_map.h"

#include "lib/base/hash/index.h"
#include "lib/base/hash/string_table.h"

#define TAIL_SIZE 4096
#define PIECE_SIZE (256U << 10)
/* What is read of a line at first, and at most. */
#define USUAL_LINE_SIZE 512
#define LINE_SIZE_LIMIT (STRING_LIMIT + 64)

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

/* Returns the name, or NULL if the line is no entry. */
static const char *parse_line(char *line, struct perf_map_entry *entry)
{
    char *after_begin;
    char *after_size;
    uint64_t begin = strtoull(line, &after_begin, 16);
    uint64_t size = strtoull(after_begin, &after_size, 16);
    char *name = after_size + strspn(after_size, " \t");

    name[strcspn(name, "\r")] = '\0';
    if (after_size == after_begin || name == after_size || !*name || size > UINT32_MAX)
        return NULL;

    entry->begin = begin;
    entry->size = (uint32_t)size;
    return name;
}

static void add_line(struct perf_map *map, char *line)
{
    struct perf_map_entry entry = {.offset = (uint32_t)map->consumed};

    if (!parse_line(line, &entry))
        return;
    if (map->entries.count >= map->entry_limit)
        vector_remove(&map->entries, 0, map->entries.count / 2);
    vector_push(&map->entries, entry);
}

/* Adds the lines that are whole, and leaves the rest: a line with no end is still being written. */
static void add_lines(struct perf_map *map, struct buffer *text, uint64_t read_until)
{
    char *line = text->items;

    for (char *end; (end = memchr(line, '\n', text->count - (size_t)(line - text->items)));
         line = end + 1) {
        *end = '\0';
        if (end - line > LINE_SIZE_LIMIT)
            line[LINE_SIZE_LIMIT] = '\0';
        add_line(map, line);
        map->consumed = read_until - text->count + (uint64_t)(end + 1 - text->items);
    }

    vector_remove(text, 0, (size_t)(line - text->items));
    text->count = MINIMUM(text->count, (size_t)LINE_SIZE_LIMIT);
}

int perf_map_update(struct perf_map *map, int descriptor)
{
    AUTO_BUFFER struct buffer text = {0};
    ssize_t length = 1;

    if (hash_tail(descriptor, map->consumed) != map->tail_hash)
        perf_map_deinit(map);

    /* The start of a file that is too long may name code that has since been replaced. */
    off_t size = lseek(descriptor, 0, SEEK_END);
    for (off_t offset = (off_t)map->consumed;
         offset < size && size <= PERF_MAP_SIZE_LIMIT && length > 0;) {
        size_t wanted = (size_t)MINIMUM(size - offset, (off_t)PIECE_SIZE);

        vector_reserve(&text, wanted);
        length = pread(descriptor, text.items + text.count, wanted, offset);
        offset += MAXIMUM(length, 0);
        text.count += (size_t)MAXIMUM(length, 0);
        add_lines(map, &text, (uint64_t)offset);
    }

    if (size < 0 || length < 0 || size > PERF_MAP_SIZE_LIMIT) {
        int error = size > PERF_MAP_SIZE_LIMIT ? -EFBIG : -errno;

        perf_map_deinit(map);
        return error;
    }
    map->tail_hash = hash_tail(descriptor, map->consumed);
    return 0;
}

/* Appends it to `names`. It is empty if the file has been written anew since the update. */
static void read_name(struct perf_map *map, int descriptor, const struct perf_map_entry *entry)
{
    char line[LINE_SIZE_LIMIT + 1];
    struct perf_map_entry found;
    ssize_t length = pread(descriptor, line, USUAL_LINE_SIZE, entry->offset);

    if (length == USUAL_LINE_SIZE && !memchr(line, '\n', USUAL_LINE_SIZE))
        length = pread(descriptor, line, LINE_SIZE_LIMIT, entry->offset);
    line[MAXIMUM(length, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';

    const char *name = parse_line(line, &found);
    buffer_append_string(
        &map->names, name && found.begin == entry->begin && found.size == entry->size ? name : "");
}

static int compare_questions(const void *left, const void *right)
{
    return COMPARE(((const struct question *)left)->address,
                   ((const struct question *)right)->address);
}

/* One pass over the entries, newest first. Keeping them sorted would cost more, as they overlap. */
void perf_map_find(struct perf_map *map, int descriptor, const uint64_t *addresses, size_t count,
                   const char **names)
{
    AUTO_VECTOR VECTOR(struct question) open = {0};
    AUTO_FREE size_t *places = NEW_ARRAY(size_t, count);

    for (size_t i = 0; i < count; i++)
        vector_push(&open, (struct question){addresses[i], i});
    vector_sort(&open, compare_questions);
    map->names.count = 0;
    buffer_append_string(&map->names, "");

    for (size_t i = map->entries.count; i-- > 0 && open.count > 0;) {
        const struct perf_map_entry *entry = &map->entries.items[i];
        size_t first = vector_partition_point(&open, question, question->address < entry->begin);
        size_t next = first;

        for (; next < open.count && open.items[next].address - entry->begin < entry->size; next++)
            places[open.items[next].index] = map->names.count;
        if (next > first) {
            read_name(map, descriptor, entry);
            vector_remove(&open, first, next - first);
        }
    }

    for (size_t i = 0; i < count; i++)
        names[i] = map->names.items[places[i]] ? map->names.items + places[i] : NULL;
}
