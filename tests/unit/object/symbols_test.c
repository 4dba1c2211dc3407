#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/object/demangle.h"
#include "lib/object/symbols.h"
#include "tests/unit/support/test.h"

static const char *name_of(const struct symbol *symbol)
{
    return symbol ? symbol->name : "(none)";
}

TEST(an_address_past_a_functions_end_is_not_given_its_name)
{
    AUTO_VECTOR struct symbol_table table = {0};
    const struct symbol symbols[] = {
        {0x100, "__libc_malloc", 0x20}, {0x100, "malloc", 0x20}, {0x100, "m", 0x20, 1},
        {0x200, "outer", 0x100},        {0x210, "inner", 0x10},  {0x280, "loop_label", 0, 2},
    };

    vector_append(&table, symbols, ARRAY_SIZE(symbols));
    symbol_table_sort(&table);
    assert_string_equal(name_of(symbol_table_find(&table, 0xff)), "(none)");
    assert_string_equal(name_of(symbol_table_find(&table, 0x11f)), "malloc");
    assert_string_equal(name_of(symbol_table_find(&table, 0x120)), "(none)");
    assert_string_equal(name_of(symbol_table_find(&table, 0x215)), "inner");
    assert_string_equal(name_of(symbol_table_find(&table, 0x290)), "outer");
}

TEST(names_are_demangled_for_cxx_and_rust)
{
    const char *const cases[][2] = {
        {"main", "main"},
        {"i", "i"},
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"_ZN3foo3barEi", "foo::bar(int)"},
        {"_Z3foov.cold", "foo() [clone .cold]"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvCs15kBYyAo9fc_7mycrate7example", "mycrate::example"},
        {"_ZN3foo", "_ZN3foo"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer name = {0};

        demangle(cases[i][0], &name);
        assert_string_equal(buffer_text(&name), cases[i][1]);
    }
}

TEST(a_file_that_is_not_elf_is_refused)
{
    AUTO_CLOSE int script = file_create_sealed("script", "#!/bin/sh\n", 10);
    AUTO_CLOSE int empty = file_create_sealed("empty", "", 0);
    struct object *object;

    assert_int_equal(object_open(script, &object), -ENOEXEC);
    assert_int_equal(object_open(empty, &object), -ENOEXEC);
}

RUN_TESTS(CASE(an_address_past_a_functions_end_is_not_given_its_name),
          CASE(names_are_demangled_for_cxx_and_rust), CASE(a_file_that_is_not_elf_is_refused))
