/* Machine code with no CFI and a stack, walked as a file's code and then as a JIT compiler's. */
#include "lib/unwind/inference/recovery.h"

#include "lib/unwind/inference/generated.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/rules.h"

/* Both are low, so that one changed byte can make a word of the stack point into either. */
#define CODE_ADDRESS 0x1000
#define STACK_ADDRESS 0x4000
#define FRAME_LIMIT 4

struct start {
    uint16_t pc;
    uint16_t frame_pointer;
    uint16_t follows_call;
};

/* What a chunk would say, without the millisecond that it takes to compile one. */
static struct unwind_rule learned_at(const struct unwind_source *source, uint64_t address)
{
    vector_for_each(&source->learned, learned) {
        if (address >= learned->begin && address < learned->end)
            return learned->rule;
    }
    return (struct unwind_rule){.kind = RULE_NONE};
}

static enum unwind_status locate(void *context, uint64_t address, struct code_location *location)
{
    struct unwind_source *source = context;

    location->offset = address - CODE_ADDRESS;
    location->is_code = location->offset < source->object->image.left;
    if (!location->is_code)
        return UNWIND_NEED_MAPPING;

    location->source = source;
    location->rule = learned_at(source, address);
    return UNWIND_CONTINUE;
}

struct memory {
    struct generated_code generated;
    struct code_snapshot code;
};

static enum unwind_status locate_generated(void *context, uint64_t address,
                                           struct code_location *location)
{
    struct memory *memory = context;

    location->is_code = address - CODE_ADDRESS < memory->code.bytes.left;
    if (!location->is_code)
        return UNWIND_NEED_MAPPING;

    location->generated = &memory->generated;
    location->code = &memory->code;
    return UNWIND_CONTINUE;
}

static struct unwind_state first_state(struct start start)
{
    struct unwind_state state = {0};

    state.registers[ARCH_SP] = STACK_ADDRESS;
    state.registers[ARCH_FP] = STACK_ADDRESS + start.frame_pointer;
    unwind_state_start(&state, CODE_ADDRESS + start.pc);
    if (start.follows_call & 1)
        state.flags = 0;
    return state;
}

static void check_learned(const struct unwind_source *source)
{
    vector_for_each(&source->learned, learned) {
        REQUIRE(learned->begin < learned->end && learned->rule.kind != RULE_NONE);
        fuzz_check_rule(&learned->rule);
    }
}

static void walk_generated(const struct stack_snapshot *stack, struct cursor code,
                           struct unwind_state state)
{
    struct memory memory = {.code = {CODE_ADDRESS, code, unwind_state_address(&state)}};
    struct code_locator locator = {locate_generated, &memory};
    AUTO_VECTOR struct frame_list frames = {0};
    const struct generated_chunk *kept;

    enum unwind_status status = recovery_walk(stack, &locator, &state, FRAME_LIMIT, &frames);
    REQUIRE(status != UNWIND_CONTINUE && status != UNWIND_NEED_RULE && frames.count <= FRAME_LIMIT);
    map_for_each(&memory.generated.chunks, kept)
        fuzz_check_chunk(kept->chunk.words.items, kept->chunk.words.count, kept->chunk.row_count);
    generated_deinit(&memory.generated);
}

void fuzz_one(struct cursor input)
{
    struct start start = cursor_value(&input, struct start);
    AUTO_PART struct cursor code = fuzz_take_part(&input);
    struct stack_snapshot stack = {STACK_ADDRESS, input, UINT64_MAX};
    struct object_segment segment = {CODE_ADDRESS, 0, code.left, true};
    struct object object = {.image = code, .segments = {&segment, 1}};
    struct unwind_source file;
    struct code_locator locator = {locate, &file};
    AUTO_VECTOR struct frame_list frames = {0};

    unwind_source_init(&file, &object);
    struct unwind_state state = first_state(start);
    enum unwind_status status = recovery_walk(&stack, &locator, &state, FRAME_LIMIT, &frames);
    REQUIRE(status != UNWIND_CONTINUE && status != UNWIND_NEED_RULE && frames.count <= FRAME_LIMIT);
    vector_for_each(&frames, frame)
        REQUIRE(frame->address - CODE_ADDRESS < code.left);
    check_learned(&file);
    unwind_source_deinit(&file);

    walk_generated(&stack, code, first_state(start));
}

/* The stack has a word for each place that looks as if it follows a call. */
static void seed_at(struct cursor code, uint16_t pc)
{
    AUTO_BUFFER struct buffer seed = {0};
    struct start start = {pc, 2 * ARCH_WORD};

    buffer_append_value(&seed, start);
    fuzz_append_part(&seed, code.next, code.left);
    for (size_t i = 0; i < code.left; i++) {
        uint64_t word = CODE_ADDRESS + i + 5;

        if (code.next[i] == 0xe8)
            buffer_append_value(&seed, word);
    }
    fuzz_seed(seed.items, seed.count);
}

void fuzz_make_seeds(void)
{
    AUTO_BUFFER struct buffer image = {0};
    struct object *object = NULL;
    struct unwind_source source;

    fuzz_read_specimen("eh-frame", &image);
    AUTO_CLOSE int file = fuzz_file(fuzz_bytes_of(&image));
    REQUIRE(object_open(file, &object) == 0);
    unwind_source_init(&source, object);

    uint64_t address = 0;
    struct cursor code = object_section_bytes(object, ".text", &address);
    for (size_t i = 0; i < source.eh_frame.count; i++) {
        uint64_t pc = cfi_table_begin(&source.eh_frame, i) - address;

        if (pc < code.left)
            seed_at(code, (uint16_t)pc);
    }
    unwind_source_deinit(&source);
    object_close(object);
}
