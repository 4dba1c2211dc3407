#include <dwarf.h>
#include <errno.h>

#include "lib/unwind/expression.h"
#include "tests/unit/support/test.h"

/* Register N holds N * 0x100, and memory holds its own address plus one. */
static bool get_register(void *context, uint64_t number, uint64_t *value)
{
    (void)context;
    *value = number * 0x100;
    return number < 16;
}

static bool read_memory(void *context, uint64_t address, uint64_t *value)
{
    (void)context;
    *value = address + 1;
    return true;
}

#define EVALUATE(result, ...) \
    expression_evaluate(cursor_over((uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})), \
                        &(struct expression_inputs){get_register, read_memory}, NULL, result)

TEST(an_indexed_load_as_openssl_writes_it_is_evaluated)
{
    uint64_t result;

    assert_int_equal(EVALUATE(&result, DW_OP_breg7, 8, DW_OP_breg9, 0, DW_OP_lit8, DW_OP_mul,
                              DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8),
                     0);
    assert_int_equal(result, 0x708 + 0x900 * 8 + 1 + 8);
}

TEST(signed_constants_swaps_and_branches_work)
{
    uint64_t result;

    assert_int_equal(EVALUATE(&result, DW_OP_breg6, 0x7f, DW_OP_const1s, 0xe0, DW_OP_and), 0);
    assert_int_equal(result, 0x5e0);
    assert_int_equal(EVALUATE(&result, DW_OP_lit2, DW_OP_lit7, DW_OP_swap, DW_OP_minus), 0);
    assert_int_equal(result, 5);
    assert_int_equal(EVALUATE(&result, DW_OP_lit3, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_lit9), 0);
    assert_int_equal(result, 3);
}

TEST(a_bad_expression_is_refused_and_a_missing_input_is_told_apart)
{
    uint64_t result;

    assert_int_equal(EVALUATE(&result, DW_OP_plus), -EBADMSG);
    assert_int_equal(EVALUATE(&result, DW_OP_skip, 0xfd, 0xff), -EBADMSG);
    assert_int_equal(EVALUATE(&result, DW_OP_lit1, DW_OP_skip, 0xfc, 0xff), -EBADMSG);
    assert_int_equal(EVALUATE(&result, DW_OP_const8u, 1), -EBADMSG);
    assert_int_equal(EVALUATE(&result, DW_OP_breg20, 0), -ENODATA);
}

RUN_TESTS(CASE(an_indexed_load_as_openssl_writes_it_is_evaluated),
          CASE(signed_constants_swaps_and_branches_work),
          CASE(a_bad_expression_is_refused_and_a_missing_input_is_told_apart))
