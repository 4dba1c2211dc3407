#include "lib/proc/address_space.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define DELETED_SUFFIX " (deleted)"
#define HISTORY_LENGTH (5 * SECOND)
#define ANONYMOUS_JOIN_DISTANCE (2U << 20)
/* With this many, distance no longer keeps them apart, so that they cannot crowd out the files. */
#define CROWDED_MAPPING_COUNT 1024

/* The last is where .NET keeps the code that it compiles. */
static bool is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
                                           "/memfd:doublemapper"};

    for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
        if (text_starts_with(name, prefixes[i]))
            return true;
    }
    return name[0] != '/' && strcmp(name, VDSO_PATH) != 0;
}

size_t mapped_file_path_length(const char *name)
{
    return strlen(name) - (text_ends_with(name, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0);
}

struct mapped_file *mapped_file_create(const char *name, uint64_t device, uint64_t inode)
{
    if (is_anonymous(name))
        return NULL;

    size_t length = mapped_file_path_length(name);
    struct mapped_file *file = memory_zeroed(1, sizeof(*file) + length + 1);
    file->references = 1;
    file->device = device;
    file->inode = inode;
    memcpy(file->path, name, length);
    return file;
}

struct mapped_file *mapped_file_retain(struct mapped_file *file)
{
    if (file)
        file->references++;
    return file;
}

void mapped_file_release(struct mapped_file *file)
{
    if (file && --file->references == 0)
        free(file);
}

static void list_insert(struct mapping_list *list, size_t index, struct mapping mapping)
{
    mapped_file_retain(mapping.file);
    vector_splice(list, index, 0, &mapping, 1);
}

static void list_remove(struct mapping_list *list, size_t index, size_t count)
{
    for (size_t i = index; i < index + count; i++)
        mapped_file_release(list->items[i].file);
    vector_remove(list, index, count);
}

void mapping_list_deinit(struct mapping_list *list)
{
    list_remove(list, 0, list->count);
    vector_deinit(list);
}

struct address_space *address_space_create(void)
{
    return address_space_retain(NEW(struct address_space));
}

struct address_space *address_space_retain(struct address_space *space)
{
    space->references++;
    return space;
}

void address_space_release(struct address_space *space)
{
    if (!space || --space->references > 0)
        return;

    mapping_list_deinit(&space->current);
    mapping_list_deinit(&space->replaced);
    free(space);
}

static struct address_space *make_private(struct address_space **space)
{
    struct address_space *shared = *space;

    if (shared->references > 1) {
        *space = address_space_create();
        vector_for_each(&shared->current, mapping)
            list_insert(&(*space)->current, (*space)->current.count, *mapping);
        vector_for_each(&shared->replaced, mapping)
            list_insert(&(*space)->replaced, (*space)->replaced.count, *mapping);
        shared->references--;
    }
    return *space;
}

/* The index of the first mapping that ends above an address. */
static size_t first_above(const struct mapping_list *list, uint64_t address)
{
    return vector_partition_point(list, mapping, mapping->end <= address);
}

static void remember(struct address_space *space, struct mapping old, const struct mapping *cause)
{
    struct mapping_list *history = &space->replaced;
    size_t expired =
        vector_partition_point(history, mapping, mapping->until + HISTORY_LENGTH < cause->since);

    if (history->count >= ADDRESS_SPACE_HISTORY_LIMIT)
        expired = MAXIMUM(expired, history->count / 4);
    list_remove(history, 0, expired);

    old.begin = MAXIMUM(old.begin, cause->begin);
    old.end = MINIMUM(old.end, cause->end);
    old.until = cause->since;
    list_insert(history, history->count, old);
}

/* Empties the range of a new mapping, and returns the index where that belongs. */
static size_t clear_range(struct address_space *space, struct mapping *mapping)
{
    struct mapping_list *list = &space->current;
    size_t index = first_above(list, mapping->begin);
    uint64_t since = mapping->since;

    while (index < list->count && list->items[index].begin < mapping->end) {
        struct mapping old = list->items[index];
        struct mapping below = old;
        struct mapping above = old;

        if (!old.file && !mapping->file)
            since = MINIMUM(since, old.since);
        else if (mapping->since > 0)
            remember(space, old, mapping);

        below.end = mapping->begin;
        above.begin = mapping->end;
        if (above.begin < above.end)
            list_insert(list, index + 1, above);
        if (below.begin < below.end)
            list_insert(list, index++, below);
        list_remove(list, index, 1);
    }

    mapping->since = since;
    return index;
}

/* Joins the mapping at `index` and the next, if both are anonymous and near each other. */
static void join_next(struct mapping_list *list, size_t index)
{
    if (index + 1 >= list->count)
        return;

    struct mapping *low = &list->items[index];
    const struct mapping *high = low + 1;
    bool is_near = high->begin - low->end <= ANONYMOUS_JOIN_DISTANCE;
    if (low->file || high->file || (!is_near && list->count < CROWDED_MAPPING_COUNT))
        return;

    low->end = high->end;
    low->since = MINIMUM(low->since, high->since);
    list_remove(list, index + 1, 1);
}

int address_space_map(struct address_space **shared, const struct mapping *new_mapping)
{
    struct address_space *space = make_private(shared);
    struct mapping mapping = *new_mapping;
    size_t index = clear_range(space, &mapping);

    if (space->current.count >= ADDRESS_SPACE_MAPPING_LIMIT)
        return -ENOSPC;

    mapping.until = FOREVER;
    list_insert(&space->current, index, mapping);
    join_next(&space->current, index);
    if (index > 0)
        join_next(&space->current, index - 1);
    return 0;
}

int address_space_fill(struct address_space **space, const struct mapping *mapping)
{
    const struct mapping_list *list = &(*space)->current;

    for (size_t i = first_above(list, mapping->begin);
         i < list->count && list->items[i].begin < mapping->end; i++) {
        if (list->items[i].file)
            return 0;
    }
    return address_space_map(space, mapping);
}

/* The index of the first replaced mapping that may have held at a time. */
static size_t first_replaced_after(const struct address_space *space, uint64_t time)
{
    return vector_partition_point(&space->replaced, mapping, mapping->until <= time);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t time)
{
    for (size_t i = first_replaced_after(space, time); i < space->replaced.count; i++) {
        const struct mapping *mapping = &space->replaced.items[i];

        if (mapping->since <= time && address >= mapping->begin && address < mapping->end)
            return mapping;
    }

    size_t index = first_above(&space->current, address);
    if (index == space->current.count)
        return NULL;

    const struct mapping *mapping = &space->current.items[index];
    return mapping->since <= time && address >= mapping->begin ? mapping : NULL;
}

void address_space_list(const struct address_space *space, uint64_t time, struct mapping_list *list)
{
    vector_for_each(&space->current, mapping) {
        if (mapping->since <= time)
            vector_push(list, *mapping);
    }

    /* Joining can stretch anonymous memory over what it replaced. The earlier mapping wins. */
    for (size_t i = space->replaced.count; i-- > first_replaced_after(space, time);) {
        const struct mapping *mapping = &space->replaced.items[i];
        if (mapping->since > time)
            continue;

        size_t index = first_above(list, mapping->begin);
        size_t overlapped = 0;
        while (index + overlapped < list->count &&
               list->items[index + overlapped].begin < mapping->end)
            overlapped++;
        vector_splice(list, index, overlapped, mapping, 1);
    }
}
