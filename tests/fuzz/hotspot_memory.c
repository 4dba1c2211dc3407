/*
 * The memory of a JVM. The input is a thread and then that memory. The JVM is surveyed, the thread
 * is walked, and each of its frames is described.
 */
#include "lib/runtime/hotspot/jvm.h"
#include "tests/fuzz/support/harness.h"
#include "tests/fuzz/support/jvm.h"
#include "tests/fuzz/support/stepping.h"

static void walk(struct cursor input, struct buffer *text)
{
    struct jvm_thread thread = cursor_value(&input, struct jvm_thread);
    struct hotspot_facts facts = {thread.version};
    struct fuzz_process process = {hotspot_reader.stepper, .memory = input};
    struct unwind_state state;

    for (size_t i = 0; i < EXPORT_COUNT; i++)
        facts.exports[i] = FUZZ_MEMORY_BASE + i * sizeof(uint64_t);
    memcpy(process.facts.detail, &facts, sizeof(facts));

    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        state.registers[i] = FUZZ_MEMORY_BASE + thread.others;
    state.registers[ARCH_SP] = FUZZ_MEMORY_BASE + thread.sp;
    state.registers[ARCH_FP] = FUZZ_MEMORY_BASE + thread.fp;
    unwind_state_start(&state, FUZZ_MEMORY_BASE + thread.pc);
    state.flags ^= thread.flags;
    fuzz_walk(&process, state, text);
}

void fuzz_one(struct cursor input)
{
    AUTO_BUFFER struct buffer text = {0};

    walk(input, &text);
}

void fuzz_make_seeds(void)
{
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer text = {0};

    jvm_build(&bytes);
    walk(fuzz_bytes_of(&bytes), &text);
    REQUIRE(strcmp(buffer_text(&text), "shop.Cart.price:30 shop.Cart.main:10 ") == 0);
    fuzz_seed(bytes.items, bytes.count);
}
