#include "lib/runtime/v8/search.h"

#include "lib/arch/v8.h"

/* There are always more builtins than this, so one look in so many entries finds their table. */
#define LEAST_BUILTIN_COUNT 1024
/* So many builtins must be followed by padding for a place to be taken for their code. */
#define PADDING_CHECK_COUNT 64
/* The pages that have been read are let go of this often. */
#define TRIM_INTERVAL (4U << 20)
#define OCCURRENCE_LIMIT 8
#define BYTECODE_LIMIT 256

struct lookup_entry {
    uint32_t end;
    uint32_t number;
};

static struct cursor bytes_of(const struct object *object, const struct object_segment *segment)
{
    return cursor_over(object->image.next + segment->offset, segment->size);
}

static struct lookup_entry entry_at(struct cursor bytes, uint64_t offset)
{
    bytes = cursor_at(bytes, offset);
    return cursor_value(&bytes, struct lookup_entry);
}

/* Whether the entries at an offset and after it could be neighbours in the sorted table. */
static bool is_lookup_pair(struct cursor bytes, uint64_t offset)
{
    struct lookup_entry first = entry_at(bytes, offset);
    struct lookup_entry second = entry_at(bytes, offset + sizeof(first));

    return first.end > 0 && first.end < second.end &&
           (first.end | second.end) % V8_CODE_ALIGNMENT == 0 && first.number != second.number &&
           MAXIMUM(first.number, second.number) < V8_BUILTIN_LIMIT;
}

/* The sorted table follows the table of places, and its last entry has the size of the whole. */
static bool find_lookup_around(struct cursor bytes, uint64_t address, uint64_t offset,
                               struct v8_facts *facts)
{
    const uint64_t stride = sizeof(struct lookup_entry);
    uint64_t count = 1;

    for (uint64_t i = 0; i < V8_BUILTIN_LIMIT && is_lookup_pair(bytes, offset - stride); i++)
        offset -= stride;
    while (count < V8_BUILTIN_LIMIT && is_lookup_pair(bytes, offset + (count - 1) * stride))
        count++;
    if (count < LEAST_BUILTIN_COUNT)
        return false;

    facts->builtin_places = address + offset - count * facts->builtin_place_size;
    facts->layout.builtins.size = entry_at(bytes, offset + (count - 1) * stride).end;
    return true;
}

static bool find_lookup(const struct object *object, const struct object_segment *segment,
                        struct v8_facts *facts)
{
    const uint64_t stride = LEAST_BUILTIN_COUNT * sizeof(struct lookup_entry);
    struct cursor bytes = bytes_of(object, segment);

    for (uint64_t done = 0; done < segment->size; done += stride) {
        uint64_t offset = done + -segment->address % sizeof(uint32_t);

        if (done % TRIM_INTERVAL == 0)
            object_trim(object);
        if (find_lookup_around(bytes, segment->address, offset, facts) ||
            find_lookup_around(bytes, segment->address, offset + sizeof(uint32_t), facts))
            return true;
    }
    return false;
}

static bool has_padding(struct cursor code, struct cursor places, size_t place_size)
{
    for (int i = 0; i < PADDING_CHECK_COUNT; i++) {
        struct cursor place = cursor_split(&places, place_size);
        uint64_t offset = cursor_u32(&place);
        struct cursor padding = cursor_at(code, offset + cursor_u32(&place));

        if (cursor_u8(&padding) != V8_PADDING_BYTE)
            return false;
    }
    return true;
}

/* The builtins begin at a page. */
static uint64_t find_code(const struct object *object, const struct object_segment *segment,
                          const struct v8_facts *facts)
{
    struct cursor places = object_bytes_at(object, facts->builtin_places);

    for (uint64_t done = 0; segment->is_executable && done < segment->size;
         done += ARCH_PAGE_SIZE) {
        uint64_t offset = done + -segment->address % ARCH_PAGE_SIZE;

        if (done % TRIM_INTERVAL == 0)
            object_trim(object);
        if (has_padding(cursor_at(bytes_of(object, segment), offset), places,
                        facts->builtin_place_size))
            return segment->address + offset;
    }
    return 0;
}

/* The first address after `after` at which some bytes are, or 0. */
static uint64_t find_bytes(const struct object *object, const void *wanted, size_t size,
                           uint64_t after)
{
    vector_for_each(&object->segments, segment) {
        uint64_t first = after < segment->address ? 0 : after - segment->address + 1;

        for (uint64_t offset = first; offset < segment->size; offset += TRIM_INTERVAL) {
            struct cursor part = cursor_at(bytes_of(object, segment), offset);
            const uint8_t *found =
                memmem(part.next, MINIMUM(part.left, TRIM_INTERVAL + size), wanted, size);

            object_trim(object);
            if (found)
                return segment->address + offset + (uint64_t)(found - part.next);
        }
    }
    return 0;
}

/* The table begins with a pointer to the first builtin's name, which may end other strings too. */
static uint64_t find_names(const struct object *object)
{
    static const char first_name[] = "DeoptimizationEntry_Eager";
    uint64_t name = 0;
    uint64_t table = 0;

    for (int i = 0; i < OCCURRENCE_LIMIT && !table; i++) {
        name = find_bytes(object, first_name, sizeof(first_name), name);
        if (!name)
            break;

        table =
            object_find_relocation_to(object, name) ?: find_bytes(object, &name, sizeof(name), 0);
    }
    return table;
}

/* Each operand scale has a row, which begins with the prefixes and the debugger's bytecodes. */
static void find_bytecode_sizes(const struct object *object, struct v8_facts *facts)
{
    static const uint8_t single[] = {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6};
    static const uint8_t twice[] = {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9};
    uint64_t first = find_bytes(object, single, sizeof(single), 0);
    uint64_t second = find_bytes(object, twice, sizeof(twice), first);

    if (first && second - first <= BYTECODE_LIMIT) {
        facts->bytecode_sizes = first;
        facts->bytecode_count = (uint16_t)(second - first);
    }
}

void v8_search_file(const struct object *object, struct v8_facts *facts)
{
    struct v8_builtins *builtins = &facts->layout.builtins;

    vector_for_each(&object->segments, segment) {
        if (find_lookup(object, segment, facts))
            break;
    }
    vector_for_each(&object->segments, segment) {
        if (builtins->size > 0 && !builtins->code)
            builtins->code = find_code(object, segment, facts);
    }
    if (!builtins->code) {
        builtins->size = 0;
        return;
    }

    facts->builtin_names = find_names(object);
    find_bytecode_sizes(object, facts);
}
