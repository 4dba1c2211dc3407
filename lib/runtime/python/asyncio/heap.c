#include "lib/runtime/python/asyncio/heap.h"

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"
#include "lib/base/text.h"

#define BASE_LIMIT 16
#define MEMBER_LIMIT 16
#define TYPE_LIMIT 4096
/* The largest dict that is searched is sys.modules. */
#define ENTRY_LIMIT 32768
#define KEY_LENGTH_LIMIT 32

static const struct {
    const char *name;
    enum object_kind kind;
} kinds[] = {
    {"dict", OBJECT_DICT},
    {"module", OBJECT_MODULE},
    {"set", OBJECT_SET},
    {"weakref.ReferenceType", OBJECT_WEAK_REFERENCE},
    {"_asyncio.Task", OBJECT_TASK},
    {"_asyncio.FutureIter", OBJECT_FUTURE_ITERATOR},
    {"coroutine", OBJECT_COROUTINE},
    {"iterable_coroutine", OBJECT_COROUTINE},
    {"generator", OBJECT_GENERATOR},
    {"async_generator", OBJECT_GENERATOR},
    {"coroutine_wrapper", OBJECT_WRAPPER},
    {"async_generator_asend", OBJECT_WRAPPER},
    {"async_generator_athrow", OBJECT_WRAPPER},
    {"anext_awaitable", OBJECT_WRAPPER},
};

/* The entries of a PyDictKeysObject. */
struct entries {
    uint64_t first_key;
    uint64_t size;
    uint64_t count;
};

void heap_deinit(struct heap *heap)
{
    map_deinit_with_values(&heap->types);
}

uint64_t heap_member(struct heap *heap, uint64_t object, uint64_t offset)
{
    return object ? remote_word(heap->remote, object + heap->offsets->header_size + offset) : 0;
}

static enum object_kind kind_of_name(const char *name)
{
    /* From Cython 3, the names of its types begin with its version. */
    if (text_starts_with(name, "_cython_") && strchr(name, '.'))
        name = strrchr(name, '.') + 1;

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(name, kinds[i].name) == 0)
            return kinds[i].kind;
    }
    return OBJECT_OTHER;
}

/* Cython's layout varies, but its types describe these two members. */
static void describe_compiled(struct heap *heap, struct object_type *type)
{
    uint64_t member = heap_member(heap, type->address, TYPE_MEMBERS);

    for (int i = 0; member && i < MEMBER_LIMIT; i++, member += MEMBER_SIZE) {
        char name[KEY_LENGTH_LIMIT];

        remote_read_string(heap->remote, name, sizeof(name), remote_word(heap->remote, member));
        if (name[0] == '\0')
            break;
        if (strcmp(name, "__module__") == 0)
            type->qualified_name = remote_word(heap->remote, member + MEMBER_OFFSET) - 8;
        if (text_ends_with(name, "_await") || text_ends_with(name, "_yieldfrom"))
            type->awaited = remote_word(heap->remote, member + MEMBER_OFFSET);
    }
    type->kind = type->qualified_name && type->awaited ? OBJECT_COMPILED : OBJECT_OTHER;
}

static void find_task_base(struct heap *heap, struct object_type *type)
{
    uint64_t base = heap_member(heap, type->address, TYPE_BASE);

    for (int i = 0; base && i < BASE_LIMIT; i++, base = heap_member(heap, base, TYPE_BASE)) {
        char name[KEY_LENGTH_LIMIT];

        remote_read_string(heap->remote, name, sizeof(name), heap_member(heap, base, TYPE_NAME));
        if (kind_of_name(name) == OBJECT_TASK) {
            type->kind = OBJECT_TASK;
            type->size = heap_member(heap, base, TYPE_SIZE);
        }
    }
}

static void describe(struct heap *heap, struct object_type *type)
{
    remote_read_string(heap->remote, type->name, sizeof(type->name),
                       heap_member(heap, type->address, TYPE_NAME));
    text_make_utf8(type->name);
    type->flags = heap_member(heap, type->address, TYPE_FLAGS);
    type->size = heap_member(heap, type->address, TYPE_SIZE);
    type->kind = kind_of_name(type->name);

    /* Cython's types have the same names, but only CPython's end with a frame of varying size. */
    if ((type->kind == OBJECT_COROUTINE || type->kind == OBJECT_GENERATOR) &&
        heap_member(heap, type->address, TYPE_ITEM_SIZE) != sizeof(uint64_t))
        describe_compiled(heap, type);
    else if (type->kind == OBJECT_OTHER)
        find_task_base(heap, type);
}

const struct object_type *heap_describe_type(struct heap *heap, uint64_t address)
{
    static const struct object_type unreadable;
    struct object_type *type = map_get(&heap->types, address);

    if (type)
        return type;
    if (!address || heap->types.count == TYPE_LIMIT)
        return &unreadable;

    type = NEW(struct object_type);
    type->address = address;
    describe(heap, type);
    map_set(&heap->types, address, type);
    return type;
}

const struct object_type *heap_type_of(struct heap *heap, uint64_t object)
{
    uint64_t member = object + heap->process->layout.object_type;

    return heap_describe_type(heap, object ? remote_word(heap->remote, member) : 0);
}

bool heap_is_none(struct heap *heap, uint64_t object)
{
    return strcmp(heap_type_of(heap, object)->name, "NoneType") == 0;
}

static struct entries find_entries(struct heap *heap, uint64_t keys)
{
    if (!keys)
        return (struct entries){0};

    uint8_t index_bytes_log = remote_value(heap->remote, uint8_t, keys + KEYS_INDEX_BYTES_LOG);
    bool has_hashes = remote_value(heap->remote, uint8_t, keys + KEYS_KIND) == KEYS_KIND_GENERAL;
    uint64_t count = remote_word(heap->remote, keys + KEYS_ENTRY_COUNT);

    return (struct entries){
        .first_key = keys + KEYS_INDICES + (1ULL << (index_bytes_log & 31)) + (has_hashes ? 8 : 0),
        .size = has_hashes ? 24 : 16,
        .count = MINIMUM(count, (uint64_t)ENTRY_LIMIT),
    };
}

static bool has_key_at(struct heap *heap, struct entries entries, uint64_t index, const char *text)
{
    const struct python_layout *layout = &heap->process->layout;
    uint64_t string = remote_word(heap->remote, entries.first_key + index * entries.size);
    size_t length = strnlen(text, KEY_LENGTH_LIMIT);
    char characters[KEY_LENGTH_LIMIT];

    return string && remote_word(heap->remote, string + layout->object_length) == length &&
           remote_read(heap->remote, characters, length, string + layout->string_ascii_data) &&
           memcmp(characters, text, length) == 0;
}

/* The process salts its hashes, so this searches the entries. Without `values`, they hold those. */
static uint64_t find_value(struct heap *heap, uint64_t keys, uint64_t values, struct heap_key *key)
{
    struct entries entries = find_entries(heap, keys);

    if (key->index >= entries.count || !has_key_at(heap, entries, key->index, key->text)) {
        uint64_t index = 0;

        while (index < entries.count && !has_key_at(heap, entries, index, key->text))
            index++;
        if (index == entries.count)
            return 0;
        key->index = index;
    }

    return remote_word(heap->remote, values ? values + heap->offsets->values_first + key->index * 8
                                            : entries.first_key + key->index * entries.size + 8);
}

uint64_t heap_dict_version(struct heap *heap, uint64_t dict)
{
    uint64_t keys = heap_member(heap, dict, DICT_KEYS);

    return hash_mix(keys, find_entries(heap, keys).count);
}

uint64_t heap_dict_item(struct heap *heap, uint64_t dict, struct heap_key *key)
{
    if (heap_type_of(heap, dict)->kind != OBJECT_DICT)
        return 0;
    return find_value(heap, heap_member(heap, dict, DICT_KEYS),
                      heap_member(heap, dict, DICT_VALUES), key);
}

/* An instance has either a dict, or values that go with its class's keys. */
uint64_t heap_attribute(struct heap *heap, uint64_t object, struct heap_key *key)
{
    const struct object_type *type = heap_type_of(heap, object);
    unsigned minor_version = heap->process->layout.minor_version;

    if (type->kind == OBJECT_MODULE)
        return heap_dict_item(heap, heap_member(heap, object, MODULE_DICT), key);
    if (!(type->flags & TYPE_HAS_MANAGED_DICT))
        return 0;

    uint64_t dict = remote_word(heap->remote, object - heap->offsets->instance_dict);
    uint64_t values = 0;
    if (minor_version == 11)
        values = remote_word(heap->remote, object - heap->offsets->instance_dict - 8);
    else if (minor_version == 12)
        values = dict & 1 ? dict + 1 : 0;
    else if (!dict && (type->flags & TYPE_HAS_INLINE_VALUES))
        values = object + type->size;
    if (!values)
        return heap_dict_item(heap, dict, key);

    uint64_t keys = remote_word(heap->remote, type->address + heap->offsets->type_shared_keys);
    return find_value(heap, keys, values, key);
}
