#include <sys/mman.h>

#include "lib/base/file.h"
#include "lib/object/perf_map.h"
#include "tests/unit/support/test.h"

static void append(int file, const char *text)
{
    lseek(file, 0, SEEK_END);
    assert_int_equal(file_write_all(file, text, strlen(text)), 0);
}

static const char *name_at(struct perf_map *map, int file, uint64_t address)
{
    const char *name;

    perf_map_update(map, file);
    perf_map_find(map, file, &address, 1, &name);
    return name ? name : "(none)";
}

TEST(a_growing_map_is_read_by_whole_lines_and_the_last_entry_holds)
{
    AUTO_CLOSE int file = memfd_create("map", 0);
    struct perf_map map = {.entry_limit = 100};

    append(file, "1000 100 JS:*old a.js:1\n\nnonsense\n2000 zz bad\n0x0000000000003000 0x10 int "
                 "A.f(int)\r\n1040 10 JS:*ne");
    assert_string_equal(name_at(&map, file, 0x1045), "JS:*old a.js:1");
    assert_string_equal(name_at(&map, file, 0x1100), "(none)");
    assert_string_equal(name_at(&map, file, 0x2000), "(none)");
    assert_string_equal(name_at(&map, file, 0x300f), "int A.f(int)");

    append(file, "w\n");
    assert_string_equal(name_at(&map, file, 0x1045), "JS:*new");
    assert_int_equal(map.entries.count, 3);
    perf_map_deinit(&map);
}

TEST(a_map_that_is_written_anew_replaces_the_old)
{
    AUTO_CLOSE int file = memfd_create("map", 0);
    struct perf_map map = {.entry_limit = 100};

    append(file, "1000 10 first\n");
    assert_string_equal(name_at(&map, file, 0x1000), "first");

    assert_int_equal(ftruncate(file, 0), 0);
    append(file, "2000 10 other\n3000 10 more\n");
    assert_string_equal(name_at(&map, file, 0x1000), "(none)");
    assert_string_equal(name_at(&map, file, 0x2000), "other");

    assert_int_equal(ftruncate(file, PERF_MAP_SIZE_LIMIT + 1), 0);
    assert_string_equal(name_at(&map, file, 0x2000), "(none)");
    perf_map_deinit(&map);
}

TEST(past_its_limit_a_map_keeps_the_newest_entries_however_long_their_lines)
{
    AUTO_CLOSE int file = memfd_create("map", 0);
    struct perf_map map = {.entry_limit = 100};

    for (int i = 1; i <= 1000; i++)
        dprintf(file, "%x 10 f%d%*s\n", i * 16, i, i == 990 ? 600000 : i % 2 * 900, "");

    assert_string_equal(name_at(&map, file, 16), "(none)");
    assert_string_equal(name_at(&map, file, 1000ULL * 16), "f1000");
    assert_int_equal(strlen(name_at(&map, file, 991ULL * 16)), strlen("f991") + 900);
    assert_memory_equal(name_at(&map, file, 990ULL * 16), "f990 ", 5);
    assert_in_range(map.entries.count, 50, 100);
    perf_map_deinit(&map);
}

RUN_TESTS(CASE(past_its_limit_a_map_keeps_the_newest_entries_however_long_their_lines),
          CASE(a_growing_map_is_read_by_whole_lines_and_the_last_entry_holds),
          CASE(a_map_that_is_written_anew_replaces_the_old))
