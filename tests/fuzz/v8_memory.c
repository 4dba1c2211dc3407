/*
 * The memory of a process that has V8. The input is a thread's registers and then that memory. The
 * thread is walked, and each of its frames is described. The layout is that of Node.js 24, in which
 * the input may switch on what other versions do differently.
 */
#include "lib/runtime/v8/key.h"
#include "lib/runtime/v8/layout.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/stepping.h"

#define BASE FUZZ_MEMORY_BASE
#define HEAP_WORDS 384

/* The first bytes of the memory stand for the builtins, and for the sizes of bytecodes. */
#define BUILTINS_SIZE 128
#define BYTECODE_COUNT 8

enum variation {
    OLD_SCOPES = 1,
    OLD_CODE = 2,
    NO_DISPATCH_TABLE = 4,
    POSITION_FLAGS = 8,
    STRIPPED = 16,
    LATE = 32,
    CALLING = 64,
};

struct thread {
    uint16_t variations;
    /* As offsets in the memory. */
    uint16_t pc;
    uint16_t sp;
    uint16_t fp;
    uint16_t others;
};

static struct runtime_facts recognise_specimen(void)
{
    static struct runtime_facts found;
    AUTO_BUFFER struct buffer bytes = {0};
    struct unwind_source source = {0};

    if (found.is_walkable)
        return found;

    fuzz_read_specimen("v8", &bytes);
    AUTO_CLOSE int file = fuzz_file(fuzz_bytes_of(&bytes));
    REQUIRE(object_open(file, &source.object) == 0);
    REQUIRE(v8_reader.recognise(&source, &found) && found.is_walkable);
    object_close(source.object);
    return found;
}

static struct v8_facts make_facts(uint16_t variations)
{
    struct v8_facts facts;

    memcpy(&facts, recognise_specimen().detail, sizeof(facts));
    facts.shift = 0;
    facts.layout.builtins.code = facts.layout.builtins.file_offset = BASE;
    facts.layout.builtins.bounds = facts.builtin_places = facts.builtin_names = BASE;
    facts.bytecode_sizes = facts.node_version = BASE;
    facts.bytecode_count = BYTECODE_COUNT;

    facts.layout.has_fixed_positions = !(variations & OLD_SCOPES);
    facts.layout.code_start = variations & OLD_CODE ? 0 : facts.layout.code_start;
    facts.layout.has_dispatch_table = !(variations & NO_DISPATCH_TABLE);
    facts.layout.builtins.is_stripped = !!(variations & STRIPPED);
    facts.has_position_flags = !!(variations & POSITION_FLAGS);
    return facts;
}

static struct unwind_state make_state(struct thread thread)
{
    struct unwind_state state;

    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        state.registers[i] = BASE + thread.others;
    state.registers[ARCH_SP] = BASE + thread.sp;
    state.registers[ARCH_FP] = BASE + thread.fp;
    unwind_state_start(&state, BASE + thread.pc);
    state.flags = thread.variations & CALLING ? 0 : state.flags;
    return state;
}

static void walk(struct cursor input, struct buffer *text)
{
    struct thread thread = cursor_value(&input, struct thread);
    struct v8_facts facts = make_facts(thread.variations);
    struct fuzz_process process = {v8_reader.stepper, .memory = input, BUILTINS_SIZE,
                                   thread.variations & LATE};

    memcpy(process.facts.detail, &facts, sizeof(facts));
    fuzz_walk(&process, make_state(thread), text);
}

void fuzz_one(struct cursor input)
{
    AUTO_BUFFER struct buffer text = {0};

    walk(input, &text);
}

/* A small heap for the seeds. Its first words are left for the builtins. */
static struct {
    uint64_t words[HEAP_WORDS];
    size_t count;
} heap;

#define SMI(number) ((uint64_t)(number) << V8_SMI_SHIFT)
#define OBJECT(...) add_object((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define BYTES(text) add_bytes(0, SMI(sizeof(text) - 1), text, sizeof(text) - 1)
#define ONE_BYTE_STRING 8
#define STRING(text) \
    add_bytes(add_map(ONE_BYTE_STRING), SMI(sizeof(text) - 1), text, sizeof(text) - 1)

static uint64_t add_object(const void *bytes, size_t size)
{
    uint64_t object = BASE + heap.count * sizeof(uint64_t) + V8_POINTER_TAG;

    REQUIRE(heap.count * sizeof(uint64_t) + size <= sizeof(heap.words));
    memcpy(&heap.words[heap.count], bytes, size);
    heap.count += (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    return object;
}

static uint64_t add_map(uint64_t type)
{
    return OBJECT(0, type << 32);
}

static uint64_t add_bytes(uint64_t map, uint64_t length, const char *bytes, size_t size)
{
    uint64_t object = OBJECT(map, length);

    add_object(bytes, size);
    return object;
}

/* Its bytecode has two positions: the start of the script, and its third line. */
static uint64_t add_function(const struct v8_facts *facts, uint64_t name, uint64_t *bytecode)
{
    const uint64_t has_name = 1 << 12;
    uint64_t source = STRING("a\nb\r\nc");
    uint64_t script =
        OBJECT(add_map(facts->script_type), source, name, 0, 0, 0, 0, 0, SMI(7), 0, 0, 0, 0, 0, 0);
    uint64_t scope = OBJECT(add_map(facts->layout.scope_type), has_name, 0, 0, 0, 0, name, 0);
    uint64_t positions = BYTES("\0\4\4\x14");

    *bytecode =
        OBJECT(add_map(facts->layout.bytecode_type), SMI(2), 0, positions, 0, 0, 0, 0, 0x404);
    return OBJECT(add_map(facts->layout.shared_type), *bytecode, 0, scope, 0, script, 0, 0);
}

/* With one call of the inlined function, as positions and as a translation describe it. */
static uint64_t add_deoptimization_data(uint64_t shared, uint64_t inlined)
{
    uint64_t literals = OBJECT(0, SMI(2), inlined, shared);
    uint64_t inlinings = OBJECT(0, SMI(16), 2, 0);
    uint64_t translations = BYTES("\x0e\0\4\4"
                                  "\1\0\2\0\0"
                                  "\1\2\0\0\0");
    uint64_t wrapper = OBJECT(0, shared);

    return OBJECT(0, SMI(15), translations, 0, 0, literals, 0, 0, SMI(1), wrapper, inlinings, 0, 0,
                  0, 0, 0, 0);
}

/* 64 bytes of instructions, with a safepoint that ends at 33. Returns the first one's address. */
static uint64_t add_code(const struct v8_layout *layout, uint64_t kind, uint64_t data,
                         uint64_t table)
{
    uint64_t map = add_map(layout->stream_type);
    uint64_t code =
        OBJECT(add_map(layout->code_type), data, table, 0, 0, 0, SMI(kind), SMI(24) | 64);

    heap.count += (12 - heap.count % 8) % 8;
    uint64_t start = OBJECT(map, code, 0, 0) - V8_POINTER_TAG + layout->stream_header;
    heap.words[(code - BASE + layout->code_start) / sizeof(uint64_t)] = start;
    OBJECT(0, 0, 0, 0, 0, 0, 0, 0, SMI(1), 1 | 1 << 4 | 1 << 7, 33 | 1 << 8 | 60 << 16);
    return start;
}

/* A thread in code of some kind, which an interpreted frame of the same function has called. */
static void seed(uint64_t kind, const char *expected)
{
    struct v8_facts facts = make_facts(0);
    const struct v8_layout *layout = &facts.layout;
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer text = {0};
    uint64_t bytecode;

    memset(&heap, 0, sizeof(heap));
    heap.words[0] = 0x0101010101010101;
    heap.count = BUILTINS_SIZE / sizeof(uint64_t);

    uint64_t inlined = add_function(&facts, STRING("inner"), &bytecode);
    uint64_t shared = add_function(&facts, STRING("outer"), &bytecode);
    uint64_t closure = OBJECT(0, 0, 0, 0, shared);
    uint64_t start = kind == layout->baseline_kind
                         ? add_code(layout, kind, bytecode, BYTES("\x08\x08\x30"))
                         : add_code(layout, kind, add_deoptimization_data(shared, inlined),
                                    BYTES("\2\x98\x80\x80\x80\x10"));

    uint64_t offset = SMI(layout->bytecode_data - V8_POINTER_TAG);
    uint64_t sp = BASE + heap.count * sizeof(uint64_t);
    uint64_t interpreter = BASE + layout->builtins.interpreter_offset + 6;
    OBJECT(0, bytecode, 0, closure, closure, sp + 12 * sizeof(uint64_t), interpreter);
    OBJECT(offset, bytecode, 0, closure, closure, 0, 0);

    struct thread thread = {0, (uint16_t)(start + 33), (uint16_t)sp, (uint16_t)(sp + 40)};
    buffer_append_value(&bytes, thread);
    buffer_append(&bytes, heap.words, heap.count * sizeof(uint64_t));

    walk(fuzz_bytes_of(&bytes), &text);
    REQUIRE(strcmp(buffer_text(&text), expected) == 0);
    fuzz_seed(bytes.items, bytes.count);
}

void fuzz_make_seeds(void)
{
    struct v8_layout layout = make_facts(0).layout;

    seed(layout.regexp_kind, "RegExp:0 outer:1 ");
    seed(layout.baseline_kind, "outer:3 outer:1 ");
    seed(layout.baseline_kind + 1U, "inner:3 outer:1 ");
    seed(layout.baseline_kind + 2U, "inner:3 outer:1 ");
}
