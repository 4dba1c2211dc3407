#include "lib/proc/address_space.h"

#include "lib/base/clock.h"
#include "lib/base/text.h"

#define DELETED_SUFFIX " (deleted)"
#define HISTORY_LENGTH (5 * SECOND)
#define ANONYMOUS_JOIN_DISTANCE (2U << 20)
/* With this many, distance no longer keeps them apart, so that they cannot crowd out the files. */
#define CROWDED_MAPPING_COUNT 1024

#define ALLOCATION_OVERHEAD 16
#define COPY_SIZE (sizeof(struct suspected_copy) + ALLOCATION_OVERHEAD)
/* A space is copied because something is about to be added. */
#define SPARE_MAPPINGS 8

/* The last two are where .NET and Erlang keep the code that they compile. */
static bool is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero",           "/anon_hugepage",
                                           "/SYSV",  "/memfd:doublemapper", "/memfd:vmem"};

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
    file->path_length = (uint32_t)length;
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

size_t mapped_file_size(const struct mapped_file *file)
{
    return file ? sizeof(*file) + file->path_length + ALLOCATION_OVERHEAD : 0;
}

struct suspected_copy *suspected_copy_create(struct mapped_file *original)
{
    struct suspected_copy *copy = NEW(struct suspected_copy);

    copy->original = mapped_file_retain(original);
    return suspected_copy_retain(copy);
}

struct suspected_copy *suspected_copy_retain(struct suspected_copy *copy)
{
    if (copy)
        copy->references++;
    return copy;
}

void suspected_copy_release(struct suspected_copy *copy)
{
    if (!copy || --copy->references > 0)
        return;

    mapped_file_release(copy->original);
    free(copy);
}

static void list_insert(struct mapping_list *list, size_t index, struct mapping mapping)
{
    mapped_file_retain(mapping.file);
    suspected_copy_retain(mapping.copy);
    vector_splice(list, index, 0, &mapping, 1);
}

static void list_remove(struct mapping_list *list, size_t index, size_t count)
{
    for (size_t i = index; i < index + count; i++) {
        mapped_file_release(list->items[i].file);
        suspected_copy_release(list->items[i].copy);
    }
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

static size_t file_share(const struct mapped_file *file)
{
    return file ? (mapped_file_size(file) + file->references - 1) / file->references : 0;
}

static size_t list_size(const struct mapping_list *list)
{
    size_t size = list->capacity * sizeof(struct mapping);

    vector_for_each(list, mapping) {
        size += file_share(mapping->file);
        if (mapping->copy)
            size += (COPY_SIZE + file_share(mapping->copy->original)) / mapping->copy->references;
    }
    return size;
}

size_t address_space_size(const struct address_space *space)
{
    return sizeof(*space) + list_size(&space->current) + list_size(&space->replaced);
}

size_t address_space_take_growth(struct address_space *space)
{
    size_t growth = space->current.capacity + space->replaced.capacity - space->counted_capacity;

    space->counted_capacity += growth;
    return growth * (sizeof(struct mapping) + COPY_SIZE);
}

static struct address_space *make_private(struct address_space **space)
{
    struct address_space *shared = *space;

    if (shared->references > 1) {
        *space = address_space_create();
        vector_reserve(&(*space)->current, shared->current.count + SPARE_MAPPINGS);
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
    old.copy = NULL;
    list_insert(history, history->count, old);
}

/* Empties a range, and returns the index where a mapping of it belongs. */
static size_t cut_out(struct mapping_list *list, uint64_t begin, uint64_t end)
{
    size_t index = first_above(list, begin);

    while (index < list->count && list->items[index].begin < end) {
        struct mapping below = list->items[index];
        struct mapping above = below;

        below.end = begin;
        above.begin = end;
        if (above.begin < above.end)
            list_insert(list, index + 1, above);
        if (below.begin < below.end)
            list_insert(list, index++, below);
        list_remove(list, index, 1);
    }
    return index;
}

static bool is_plain_anonymous(const struct mapping *mapping)
{
    return !mapping->file && !mapping->copy;
}

/* Joins the mapping at `index` and the next, if both are anonymous and near each other. */
static void join_next(struct mapping_list *list, size_t index)
{
    if (index + 1 >= list->count)
        return;

    struct mapping *low = &list->items[index];
    const struct mapping *high = low + 1;
    bool is_near = high->begin - low->end <= ANONYMOUS_JOIN_DISTANCE;
    if (!is_plain_anonymous(low) || !is_plain_anonymous(high) ||
        (!is_near && list->count < CROWDED_MAPPING_COUNT))
        return;

    low->end = high->end;
    low->since = MINIMUM(low->since, high->since);
    list_remove(list, index + 1, 1);
}

/* Puts a mapping in place of whatever is there, and keeps no history. */
static int place(struct mapping_list *list, struct mapping mapping)
{
    size_t index = cut_out(list, mapping.begin, mapping.end);

    if (list->count >= ADDRESS_SPACE_MAPPING_LIMIT)
        return -ENOSPC;

    mapping.until = FOREVER;
    list_insert(list, index, mapping);
    join_next(list, index);
    if (index > 0)
        join_next(list, index - 1);
    return 0;
}

/* Adds the part of `old` that anonymous memory replaces, if that may come to hold the same code. */
static void suspect(struct mapping_list *suspects, const struct mapping *old,
                    const struct mapping *anonymous)
{
    struct mapped_file *original = old->copy ? old->copy->original : old->file;
    struct mapping *last = suspects->count > 0 ? &suspects->items[suspects->count - 1] : NULL;
    struct mapping part = {MAXIMUM(old->begin, anonymous->begin), MINIMUM(old->end, anonymous->end),
                           old->bias};

    if (!original || original->path[0] != '/')
        return;

    if (last && last->end == part.begin && last->bias == part.bias &&
        last->copy->original == original) {
        last->end = part.end;
    } else {
        part.copy = suspected_copy_create(original);
        vector_push(suspects, part);
    }
}

int address_space_map(struct address_space **shared, const struct mapping *new_mapping)
{
    struct address_space *space = make_private(shared);
    struct mapping_list *list = &space->current;
    CLEANUP(mapping_list_deinit) struct mapping_list suspects = {0};
    struct mapping mapping = *new_mapping;

    for (size_t i = first_above(list, mapping.begin);
         i < list->count && list->items[i].begin < mapping.end; i++) {
        const struct mapping *old = &list->items[i];

        if (!old->file && !mapping.file)
            mapping.since = MINIMUM(mapping.since, old->since);
        else if (new_mapping->since > 0)
            remember(space, *old, new_mapping);
        if (is_plain_anonymous(&mapping))
            suspect(&suspects, old, &mapping);
    }

    int error = place(list, mapping);
    vector_for_each(&suspects, part) {
        part->since = mapping.since;
        if (!error)
            error = place(list, *part);
    }
    return error;
}

int address_space_fill(struct address_space **space, const struct mapping *mapping)
{
    const struct mapping_list *list = &(*space)->current;

    for (size_t i = first_above(list, mapping->begin);
         i < list->count && list->items[i].begin < mapping->end; i++) {
        if (!is_plain_anonymous(&list->items[i]))
            return 0;
    }
    return address_space_map(space, mapping);
}

void address_space_clear(struct address_space **shared, uint64_t begin, uint64_t end, uint64_t time)
{
    struct address_space *space = make_private(shared);
    struct mapping_list *list = &space->current;
    struct mapping cause = {begin, end, .since = time};

    for (size_t i = first_above(list, begin); i < list->count && list->items[i].begin < end; i++)
        remember(space, list->items[i], &cause);
    cut_out(list, begin, end);
}

static void settle_part(struct mapping_list *list, const struct mapping *part,
                        const struct copied_runs *runs)
{
    place(list, (struct mapping){part->begin, part->end, .since = part->since});

    vector_for_each(runs, run) {
        struct mapping settled = {MAXIMUM(run->begin, part->begin), MINIMUM(run->end, part->end),
                                  run->bias, part->since};

        if (run->is_unwritten)
            settled.copy = part->copy;
        else
            settled.file = part->copy->original;
        if (settled.begin < settled.end)
            place(list, settled);
    }
}

void address_space_settle(struct address_space *space, const struct suspected_copy *copy,
                          uint64_t begin, uint64_t end, const struct copied_runs *runs)
{
    CLEANUP(mapping_list_deinit) struct mapping_list parts = {0};

    /* A part that has been mapped again since it was compared belongs to another suspect by now. */
    vector_for_each(&space->current, mapping) {
        if (mapping->copy == copy && mapping->begin >= begin && mapping->end <= end)
            list_insert(&parts, parts.count, *mapping);
    }
    vector_for_each(&parts, part)
        settle_part(&space->current, part, runs);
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
