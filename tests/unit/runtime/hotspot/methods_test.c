#include "lib/runtime/hotspot/methods.h"

#include "tests/unit/support/test.h"

static void assert_tidied(const char *internal, const char *expected)
{
    AUTO_BUFFER struct buffer name = {0};

    buffer_append_text(&name, internal);
    hotspot_tidy_class_name(&name);
    assert_string_equal(buffer_text(&name), expected);
}

TEST(a_lambdas_class_has_one_name_in_every_run_and_version)
{
    assert_tidied("shop/Cart$$Lambda$14", "shop.Cart$$Lambda");
    assert_tidied("shop/Cart$$Lambda$14+0x0000000800c03000", "shop.Cart$$Lambda");
    assert_tidied("shop/Cart$$Lambda+0x00007f1234001000", "shop.Cart$$Lambda");
    assert_tidied("java/lang/invoke/LambdaForm$MH+0x0000000800c00400",
                  "java.lang.invoke.LambdaForm$MH");
}

TEST(a_number_that_the_compiler_chose_is_kept)
{
    assert_tidied("shop/Cart$1", "shop.Cart$1");
    assert_tidied("$1", "$1");
}

RUN_TESTS(CASE(a_lambdas_class_has_one_name_in_every_run_and_version),
          CASE(a_number_that_the_compiler_chose_is_kept))
