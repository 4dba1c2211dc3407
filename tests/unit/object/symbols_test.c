#include <fcntl.h>

#include "lib/base/file.h"
#include "lib/base/hash/string_table.h"
#include "lib/base/text.h"
#include "lib/object/demangle.h"
#include "lib/object/symbol_index.h"
#include "tests/unit/support/test.h"

/* Three names for one function, then a gap; one function within another; and a bare label. */
__asm__(".text\n"
        ".globl __specimen, specimen_function\n"
        ".type __specimen, @function; .type specimen_function, @function; .type s, @function\n"
        "__specimen: specimen_function: s: .skip 0x100\n"
        ".size __specimen, 0x20; .size specimen_function, 0x20; .size s, 0x20\n"
        ".type outer, @function; .type inner, @function\n"
        "outer: .skip 0x10; inner: .skip 0x70; loop_label: .skip 0x80\n"
        ".size outer, 0x100; .size inner, 0x10\n"
        "bare_label: .skip 0x10\n"
        ".section .first, \"ax\"; .skip 0x10\n"
        ".section .second, \"ax\"; .type in_second_section, @function\n"
        "in_second_section: .skip 0x10; .size in_second_section, 0x10\n"
        ".text\n");

static const char *name_at(struct symbol_index *index, uint64_t address)
{
    const char *name = symbol_index_find(index, address).name;

    return name ? name : "(none)";
}

TEST(an_address_past_a_functions_end_is_not_given_its_name)
{
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct symbol_index index = {0};
    struct object *object;
    uint64_t start;

    assert_int_equal(object_open(file, &object), 0);
    assert_true(symbols_find_only(object, "specimen_function", &start));
    assert_true(symbol_index_add(&index, object));
    symbol_index_sort(&index);

    /* The second time, the choice among names has been made. */
    for (int pass = 0; pass < 2; pass++) {
        assert_string_equal(name_at(&index, 0), "(none)");
        assert_string_equal(name_at(&index, start + 0x1f), "specimen_function");
        assert_string_equal(name_at(&index, start + 0x20), "(none)");
        assert_string_equal(name_at(&index, start + 0x115), "inner");
        assert_string_equal(name_at(&index, start + 0x190), "outer");
        assert_string_equal(name_at(&index, start + 0x208), "bare_label");
        assert_string_equal(name_at(&index, start + (1ULL << 30)), "(none)");
        assert_string_equal(name_at(&index, start + (1ULL << 40)), "(none)");
    }
    symbol_index_deinit(&index);
    object_close(object);
}

/* A stripped file and its debug file each mark the end of every section. */
TEST(a_function_that_begins_where_a_section_ends_is_named_through_a_debug_file)
{
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    struct symbol_index index = {0};
    struct object *object;
    uint64_t start;

    assert_int_equal(object_open(file, &object), 0);
    assert_true(symbols_find_only(object, "in_second_section", &start));
    symbol_index_add(&index, object);

    /* What is left of the first is then only its ends, as if it had been stripped. */
    size_t kept = 0;
    vector_for_each(&index.keys, key) {
        if ((*key & 0xffffff) == 0xffffff)
            index.keys.items[kept++] = *key;
    }
    index.keys.count = kept;

    symbol_index_add(&index, object);
    symbol_index_sort(&index);
    assert_string_equal(name_at(&index, start), "in_second_section");
    symbol_index_deinit(&index);
    object_close(object);
}

TEST(names_are_demangled_for_cxx_rust_and_d)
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
        {"_D4shop5priceFiZv", "shop.price(int)"},
        {"_Dmain", "D main"},
        {"_DYNAMIC", "_DYNAMIC"},
    };

    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_BUFFER struct buffer name = {0};

        demangle(cases[i][0], &name);
        assert_string_equal(buffer_text(&name), cases[i][1]);
    }
}

TEST(a_name_that_would_demangle_to_terabytes_is_cut)
{
    AUTO_BUFFER struct buffer mangled = {0};
    AUTO_BUFFER struct buffer name = {0};

    /* Each parameter is a pair of two of the one before. */
    buffer_format(&mangled, "_Z3hot1PIiiE");
    for (int i = 0; i < 36; i++) {
        char earlier = (char)(i < 10 ? '0' + i : 'A' + i - 10);

        buffer_format(&mangled, "S_IS%c_S%c_E", earlier, earlier);
    }

    assert_true(demangle(buffer_text(&mangled), &name));
    assert_int_equal(name.count, STRING_LIMIT);
    assert_true(text_starts_with(buffer_text(&name), "hot(P<int, int>, P<P<int, int>, P<int, "));
}

/* Each parameter is an associative array from the one before to the one before. */
static void make_d_name(struct buffer *mangled, int depth)
{
    buffer_format(mangled, "_D3hotFHii");
    for (int i = 0, earlier = 3; i < depth; i++, earlier = 5)
        buffer_format(mangled, "HQ%cQ%c", 'a' + earlier + 1, 'a' + earlier + 3);
    buffer_format(mangled, "Zv");
}

TEST(a_d_name_that_would_demangle_to_terabytes_stays_mangled)
{
    AUTO_BUFFER struct buffer small = {0};
    AUTO_BUFFER struct buffer huge = {0};
    AUTO_BUFFER struct buffer name = {0};

    make_d_name(&small, 1);
    assert_true(demangle(buffer_text(&small), &name));
    assert_string_equal(buffer_text(&name), "hot(int[int], int[int][int[int]])");

    name.count = 0;
    make_d_name(&huge, 40);
    assert_false(demangle(buffer_text(&huge), &name));
    assert_string_equal(buffer_text(&name), buffer_text(&huge));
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
          CASE(a_function_that_begins_where_a_section_ends_is_named_through_a_debug_file),
          CASE(names_are_demangled_for_cxx_rust_and_d),
          CASE(a_name_that_would_demangle_to_terabytes_is_cut),
          CASE(a_d_name_that_would_demangle_to_terabytes_stays_mangled),
          CASE(a_file_that_is_not_elf_is_refused))
