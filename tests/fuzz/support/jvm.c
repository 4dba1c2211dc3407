#include "tests/fuzz/support/jvm.h"

#include "lib/runtime/hotspot/tables.h"
#include "tests/fuzz/support/stepping.h"

#define SEGMENT_SHIFT 8
#define HEAP_SIZE 512
#define NMETHOD_SIZE 112
#define CODE_SIZE 16

#define FIRST_NAME(id, name, ...) [JVM_##id] = name,

static const char *const names[] = {HOTSPOT_REQUIRED_ENTRIES(FIRST_NAME)
                                        HOTSPOT_OPTIONAL_ENTRIES(FIRST_NAME)};

/* The entries that it has. Most members are a word each, in the order in which they are built. */
static struct {
    bool has;
    uint64_t value;
} entries[JVM_ENTRY_COUNT];

static struct buffer memory;

static uint64_t add(const void *bytes, size_t size)
{
    uint64_t address = FUZZ_MEMORY_BASE + memory.count;

    buffer_append(&memory, bytes, size);
    while (memory.count % sizeof(uint64_t) != 0)
        vector_push(&memory, '\0');
    return address;
}

#define WORDS(...) add((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define BYTES(text) add(text, sizeof(text))
#define PAIR(low, high) ((uint64_t)(high) << 32 | (uint32_t)(low))
#define MEMBERS(...) \
    set_members((enum hotspot_entry[]){__VA_ARGS__}, \
                sizeof((enum hotspot_entry[]){__VA_ARGS__}) / sizeof(enum hotspot_entry))

static void set(enum hotspot_entry entry, uint64_t value)
{
    entries[entry].has = true;
    entries[entry].value = value;
}

static void set_members(const enum hotspot_entry *members, size_t count)
{
    for (size_t i = 0; i < count; i++)
        set(members[i], i * sizeof(uint64_t));
}

static uint64_t add_symbol(const char *text)
{
    uint64_t symbol = WORDS(strlen(text), 7);

    MEMBERS(JVM_SYMBOL_LENGTH, JVM_SYMBOL_HASH, JVM_SYMBOL_TEXT);
    add(text, strlen(text));
    return symbol;
}

/* It has eight bytecodes. Those from 4 on are one line further down. */
static uint64_t add_method(const char *name, uint8_t line)
{
    uint64_t class_name = add_symbol("shop/Cart");
    uint64_t own_name = add_symbol(name);
    uint64_t file = add_symbol("Cart.java");
    uint64_t class = WORDS(class_name);
    uint64_t pool = WORDS(class, 2, 0, own_name, file);
    uint64_t part = WORDS(pool, 7, 1, 8, 1, 0);
    uint8_t lines[] = {0xff, 1, (uint8_t)(2 * line + 1), 4 << 3 | 1, 0};

    MEMBERS(JVM_CLASS_NAME);
    MEMBERS(JVM_POOL_CLASS, JVM_POOL_FILE, JVM_POOL_SIZE);
    MEMBERS(JVM_CONSTANT_PART_POOL, JVM_CONSTANT_PART_WORDS, JVM_CONSTANT_PART_FLAGS,
            JVM_CONSTANT_PART_CODE_SIZE, JVM_CONSTANT_PART_NAME, JVM_CONSTANT_PART_SIZE);
    MEMBERS(JVM_METHOD_CONSTANT_PART);
    add(lines, sizeof(lines));
    return WORDS(part);
}

/* Returns the address of its code, which has a frame of four words. */
static uint64_t add_nmethod(uint64_t method, uint64_t inlined)
{
    const uint64_t metadata = NMETHOD_SIZE + CODE_SIZE;
    const uint64_t records = metadata + 24;

    MEMBERS(JVM_BLOB_NAME, JVM_BLOB_SIZE, JVM_BLOB_HEADER_SIZE, JVM_BLOB_CODE,
            JVM_BLOB_FRAME_COMPLETE, JVM_BLOB_FRAME_SIZE, JVM_NMETHOD_METHOD,
            JVM_NMETHOD_COMPILE_ID, JVM_NMETHOD_EXCEPTION_HANDLER, JVM_NMETHOD_STUBS,
            JVM_NMETHOD_METADATA, JVM_NMETHOD_SCOPES, JVM_NMETHOD_RECORDS, JVM_NMETHOD_DEPENDENCIES,
            JVM_NMETHOD_SIZE);
    MEMBERS(JVM_BLOB_DATA);
    MEMBERS(JVM_NMETHOD_ORIGINAL_PC);
    WORDS(0, records + 16, NMETHOD_SIZE, NMETHOD_SIZE, 5, 4, method, 1, 1, metadata, metadata,
          metadata + 16, records, records + 16);

    /* push rbp; sub rsp, 16; two nops; add rsp, 16; pop rbp; ret */
    uint64_t code = BYTES("\x55\x48\x83\xec\x10\x90\x90\x48\x83\xc4\x10\x5d\xc3");
    WORDS(method, inlined);
    BYTES("\0\1\2\6\2\3\2");

    set(JVM_RECORD_POSITION, 0);
    set(JVM_RECORD_SCOPE, sizeof(uint32_t));
    set(JVM_RECORD_SIZE, sizeof(uint64_t));
    WORDS(PAIR(7, 4), PAIR(13, 1));
    return code;
}

/* The nmethod is in its first segment. The second has the interpreter and the call stub. */
static uint64_t add_code_cache(uint64_t method, uint64_t inlined, uint64_t *interpreter)
{
    uint64_t map = WORDS(0);
    uint64_t begin = WORDS(1);
    uint64_t code = add_nmethod(method, inlined);

    MEMBERS(JVM_BLOCK_IS_USED, JVM_BLOCK_SIZE);
    while (FUZZ_MEMORY_BASE + memory.count < begin + HEAP_SIZE)
        WORDS(0);
    *interpreter = begin + HEAP_SIZE / 2;

    uint64_t heap = WORDS(begin, begin + HEAP_SIZE, map, SEGMENT_SHIFT);
    MEMBERS(JVM_SPACE_BEGIN, JVM_SPACE_END, JVM_HEAP_SEGMENT_MAP, JVM_HEAP_SEGMENT_SHIFT);
    MEMBERS(JVM_HEAP_MEMORY);
    set(JVM_ONLY_HEAP, WORDS(heap));

    uint64_t queue = WORDS(*interpreter, 64);
    MEMBERS(JVM_QUEUE_BUFFER, JVM_QUEUE_LIMIT);
    set(JVM_INTERPRETER, WORDS(queue));
    set(JVM_CALL_STUB_RETURN, WORDS(*interpreter + 128));
    return code;
}

/* The classes that hold a virtual thread's frames. */
static void add_continuations(void)
{
    uint64_t continuation_name = add_symbol("jdk/internal/vm/Continuation");
    uint64_t chunk_name = add_symbol("jdk/internal/vm/StackChunk");
    uint64_t fields[] = {add_symbol("tail"), add_symbol("parent"), add_symbol("size"),
                         add_symbol("sp"), add_symbol("bottom")};
    uint64_t pool = WORDS(0, 0, 0, fields[0], fields[1], fields[2], fields[3], fields[4]);
    uint64_t stream = BYTES("\x1b\0\0\0\6\1"
                            "\2\1\x09\1\1\3\1\x09\1\1\4\1\x11\1\1\5\1\x15\1\1\6\1\x19\1\1");
    uint64_t continuation = WORDS(continuation_name, pool, stream, 32);
    uint64_t chunk = WORDS(chunk_name, pool, stream, 32);

    MEMBERS(JVM_CLASS_NAME, JVM_CLASS_POOL, JVM_CLASS_FIELDS, JVM_CLASS_LAYOUT);
    set(JVM_BYTE_ARRAY_ITEMS, sizeof(uint32_t));
    set(JVM_CORE_CLASSES, WORDS(continuation, chunk));
}

/* The flags that say how references are encoded. It has the generational ZGC. */
static void add_flags(void)
{
    const char *const flags[] = {"UseCompressedOops", "UseShenandoahGC", "UseZGC", "ZGenerational"};
    uint64_t rows[ARRAY_SIZE(flags)][2];

    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        rows[i][0] = add(flags[i], strlen(flags[i]) + 1);
        rows[i][1] = WORDS(strchr(flags[i], 'Z') != NULL);
    }

    MEMBERS(JVM_FLAG_NAME, JVM_FLAG_VALUE, JVM_FLAG_SIZE);
    set(JVM_FLAGS, add(rows, sizeof(rows)));
    set(JVM_FLAG_COUNT, WORDS(ARRAY_SIZE(flags)));
}

/* Both generations have one map, whose first granule has a forwarding table. */
static void add_collector(void)
{
    uint64_t good_colour = WORDS(1 << 12);
    uint64_t offset_mask = WORDS(0xffff);
    uint64_t globals = WORDS(good_colour, offset_mask);
    uint64_t table = WORDS(0, 3, 2, 0, 1);
    uint64_t map = WORDS(table);
    uint64_t heap = FUZZ_MEMORY_BASE + memory.count;

    WORDS(0, heap, heap + 8, 1, map, 1, heap, heap + 8, 1, map);
    MEMBERS(JVM_Z_GOOD_MASK, JVM_Z_OFFSET_MASK);
    MEMBERS(JVM_Z_TABLE_PAGE, JVM_Z_TABLE_SHIFT, JVM_Z_TABLE_LENGTH, JVM_Z_TABLE_SIZE);
    MEMBERS(JVM_Z_PAGE_ALLOCATOR, JVM_Z_PAGE_TABLE);
    set(JVM_Z_HEAP_SIZE, FUZZ_MEMORY_BASE + memory.count - heap);
    set(JVM_Z_GLOBALS, WORDS(globals));
    set(JVM_JAVA_HEAP, WORDS(heap));
}

/* A row is a type's name, a field's name, and a value. Sizes have rows of their own. */
static uint64_t add_table(bool is_for_fields)
{
    AUTO_VECTOR VECTOR(uint64_t) rows = {0};

    for (size_t entry = 0; entry < JVM_ENTRY_COUNT; entry++) {
        const char *field = strstr(names[entry], "::");
        if (!entries[entry].has || is_for_fields != (field != NULL))
            continue;

        AUTO_FREE char *type =
            strndup(names[entry], field ? (size_t)(field - names[entry]) : SIZE_MAX);
        vector_push(&rows, add(type, strlen(type) + 1));
        vector_push(&rows, field ? add(field + 2, strlen(field + 2) + 1) : 0);
        vector_push(&rows, entries[entry].value);
    }

    vector_push(&rows, 0);
    return add(rows.items, rows.count * sizeof(uint64_t));
}

void jvm_build(struct buffer *bytes)
{
    uint64_t exports[EXPORT_COUNT] = {
        [EXPORT_FIELD_STRIDE] = 24,  [EXPORT_FIELD_NAME] = 8,   [EXPORT_FIELD_OFFSET] = 16,
        [EXPORT_FIELD_ADDRESS] = 16, [EXPORT_TYPE_STRIDE] = 24, [EXPORT_TYPE_SIZE] = 16,
    };
    uint64_t interpreter;

    add(exports, sizeof(exports));
    uint64_t outer = add_method("main", 10);
    uint64_t method = add_method("total", 20);
    uint64_t code = add_code_cache(method, add_method("price", 30), &interpreter);

    uint64_t sp = FUZZ_MEMORY_BASE + memory.count;
    uint64_t fp = sp + 12 * sizeof(uint64_t);
    WORDS(0, 0, fp, interpreter + 8);
    WORDS(0, 0, 0, 0, 0, outer, 0, fp + 16, fp + 16, interpreter + 128, 0, 1);

    add_continuations();
    add_flags();
    add_collector();
    exports[EXPORT_FIELDS] = add_table(true);
    exports[EXPORT_TYPES] = add_table(false);
    memcpy(memory.items, exports, sizeof(exports));

    struct jvm_thread thread = {21, 0, (uint16_t)(code + 5), (uint16_t)sp};
    buffer_append_value(bytes, thread);
    buffer_append(bytes, memory.items, memory.count);
    vector_deinit(&memory);
}
