/* The decoder that BPF uses is checked against Zydis, on all of this program's own code. */
#include "lib/arch/x86_64/lookahead.h"

#include <Zydis/Zydis.h>
#include <string.h>

#include "tests/unit/support/test.h"

extern const uint8_t _start[], etext[];

/* 0 if it is no instruction. */
static uint8_t true_length(const uint8_t *code)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, INSTRUCTION_WINDOW,
                                                      &instruction))
               ? instruction.length
               : 0;
}

TEST(lengths_in_compiled_code_are_those_that_zydis_finds)
{
    size_t count = 0;
    size_t decoded_count = 0;

    for (const uint8_t *code = _start; code + INSTRUCTION_WINDOW < etext; count++) {
        struct short_instruction decoded;
        uint8_t length = true_length(code);

        instruction_decode(code, &decoded);
        if (decoded.length && length)
            assert_int_equal(decoded.length, length);
        decoded_count += decoded.length != 0;
        code += length ?: 1;
    }
    assert_true(count > 1000 && decoded_count > count * 95 / 100);
}

TEST(vector_instructions_have_the_lengths_that_zydis_finds)
{
    static const uint8_t prefixes[] = {0xc5, 0xc4, 0x62};
    uint64_t seed = 1;
    size_t count = 0;

    for (int i = 0; i < 200000; i++) {
        uint8_t code[INSTRUCTION_WINDOW] = {prefixes[i % sizeof(prefixes)]};
        struct short_instruction decoded;

        for (size_t j = 1; j < sizeof(code); j++)
            code[j] = (uint8_t)random_below(&seed, 256);
        instruction_decode(code, &decoded);
        if (decoded.length && true_length(code)) {
            assert_int_equal(decoded.length, true_length(code));
            count++;
        }
    }
    assert_true(count > 1000);
}

static struct lookahead follow(const char *code, size_t size)
{
    struct lookahead ahead = {.size = (uint16_t)size};

    memcpy(ahead.code, code, size);
    while (!lookahead_advance(&ahead))
        continue;
    return ahead;
}

#define FOLLOW(code) follow(code, sizeof(code) - 1)

TEST(an_epilogue_shows_where_the_return_address_and_the_frame_pointer_are)
{
    /* add rsp, 32; pop rbp; cmp rsp, [r15 + 40]; ja; ret */
    struct lookahead ahead = FOLLOW("\x48\x83\xc4\x20\x5d\x49\x3b\x67\x28\x0f\x87\1\0\0\0\xc3");

    assert_int_equal(ahead.end, LOOKAHEAD_NO_FRAME);
    assert_int_equal(ahead.rise, 40);
    assert_true(ahead.restores_fp);
    assert_int_equal(ahead.fp_rise, 32);
}

TEST(a_barrier_gives_back_what_it_has_pushed_before_it_jumps)
{
    /* call; vmovsd xmm0, [rsp]; add rsp, 16; pop r13; jmp */
    struct lookahead ahead =
        FOLLOW("\xe8\0\0\0\0\xc5\xfb\x10\x04\x24\x48\x83\xc4\x10\x41\x5d\xeb\0");

    assert_int_equal(ahead.end, LOOKAHEAD_JUMP);
    assert_int_equal(ahead.rise, 24);
    assert_false(ahead.restores_fp);
}

TEST(aligning_the_stack_cannot_be_followed)
{
    assert_int_equal(FOLLOW("\x48\x83\xe4\xf0\xc3").end, LOOKAHEAD_LOST);
}

RUN_TESTS(CASE(lengths_in_compiled_code_are_those_that_zydis_finds),
          CASE(vector_instructions_have_the_lengths_that_zydis_finds),
          CASE(an_epilogue_shows_where_the_return_address_and_the_frame_pointer_are),
          CASE(a_barrier_gives_back_what_it_has_pushed_before_it_jumps),
          CASE(aligning_the_stack_cannot_be_followed))
