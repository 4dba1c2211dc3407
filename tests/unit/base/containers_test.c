#include "lib/base/hash/map.h"
#include "lib/base/hash/string_table.h"
#include "lib/base/hash/table.h"
#include "tests/unit/support/test.h"

TEST(a_map_matches_a_plain_array_under_random_changes)
{
    static char values[512];
    bool present[512] = {0};
    struct map map = {0};
    uint64_t seed = 7;
    size_t count = 0;

    for (int step = 0; step < 50000; step++) {
        uint32_t index = random_below(&seed, 512);
        uint64_t key = (uint64_t)index << 29;

        assert_ptr_equal(map_get(&map, key), present[index] ? &values[index] : NULL);
        count -= present[index];
        present[index] = random_below(&seed, 2);
        count += present[index];
        if (present[index])
            map_set(&map, key, &values[index]);
        else
            map_remove(&map, key);
    }

    char *value;
    assert_int_equal(map.count, count);
    map_for_each(&map, value) {
        map_remove(&map, (uint64_t)(value - values) << 29);
        count--;
    }
    assert_int_equal(count, 0);
    map_deinit(&map);
}

TEST(a_table_gives_equal_keys_one_index_and_keeps_the_first_value)
{
    struct entry {
        uint32_t key;
        uint32_t value;
    };
    AUTO_TABLE TABLE(struct entry) table;

    table_init_keyed(&table, offsetof(struct entry, value));
    for (uint32_t i = 0; i < 2000; i++) {
        struct entry entry = {i % 1000, i};

        assert_int_equal(table_intern(&table, &entry), i % 1000 + 1);
    }

    struct entry absent = {1000};
    assert_int_equal(table.items[500].value, 499);
    assert_int_equal(table_find(&table, &absent), 0);
}

TEST(interned_strings_are_valid_utf8_and_bounded)
{
    struct string_table table;
    AUTO_FREE char *longest = memory_zeroed(STRING_LIMIT + 3, 1);

    string_table_init(&table);
    assert_int_equal(string_table_intern(&table, ""), 0);
    assert_int_equal(string_table_intern(&table, "caf\xc3"), 1);
    assert_int_equal(string_table_intern(&table, "caf?"), 1);

    /* The limit falls inside the last character. */
    memset(longest, 'x', STRING_LIMIT - 1);
    memcpy(longest + STRING_LIMIT - 1, "\xc3\xa9", 3);
    const char *kept = string_table_get(&table, string_table_intern(&table, longest));
    assert_string_equal(kept + STRING_LIMIT - 2, "x?");
    string_table_deinit(&table);
}

TEST(splicing_a_vector_keeps_the_order)
{
    AUTO_BUFFER struct buffer text = {0};

    buffer_format(&text, "%s-%0100d", "abcdef", 0);
    vector_remove(&text, 7, 99);
    vector_splice(&text, 1, 2, "XYZ", 3);
    assert_string_equal(buffer_text(&text), "aXYZdef-0");
}

RUN_TESTS(CASE(a_map_matches_a_plain_array_under_random_changes),
          CASE(a_table_gives_equal_keys_one_index_and_keeps_the_first_value),
          CASE(interned_strings_are_valid_utf8_and_bounded),
          CASE(splicing_a_vector_keeps_the_order))
