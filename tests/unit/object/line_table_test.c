/* Lines and files against libdw's reading of the same programs, at every row. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "lib/object/line_table.h"
#include "lib/object/object.h"
#include "tests/unit/support/test.h"

static void check_row(const struct line_table *table, Dwarf_Die *unit, Dwarf_Line *line,
                      uint64_t address)
{
    Dwarf_Attribute attribute;
    struct line_row row;
    struct line_file file;
    int number;

    assert_int_equal(dwarf_lineno(line, &number), 0);
    assert_true(line_table_find(table, address, &row));
    assert_int_equal(row.line, number);
    assert_true(line_program_file(&table->program, row.file, &file));

    if (!file.directory)
        file.directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    AUTO_FREE char *path = memory_format("%s/%s", file.directory, file.name);
    assert_string_equal(file.name[0] == '/' ? file.name : path, dwarf_linesrc(line, NULL, NULL));
}

/* Returns how many rows there were to compare. */
static size_t check_unit(const struct line_sections *sections, Dwarf_Die *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    Dwarf_Lines *lines;
    struct line_table table;
    size_t count;
    size_t compared = 0;

    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) ||
        dwarf_getsrclines(unit, &lines, &count))
        return 0;

    line_table_init(&table, sections, offset);
    for (size_t i = 0; i + 1 < count; i++) {
        Dwarf_Line *line = dwarf_onesrcline(lines, i);
        Dwarf_Addr begin;
        Dwarf_Addr end;
        bool is_end;

        dwarf_lineaddr(line, &begin);
        dwarf_lineaddr(dwarf_onesrcline(lines, i + 1), &end);
        dwarf_lineendsequence(line, &is_end);

        /* libdw can sort a row of no length after the end of its sequence. */
        if (is_end || begin == end || dwarf_haspc(unit, begin) <= 0)
            continue;

        check_row(&table, unit, line, begin);
        if (dwarf_haspc(unit, end - 1) > 0)
            check_row(&table, unit, line, end - 1);
        compared++;
    }
    assert_false(line_table_find(&table, 1ULL << 40, &(struct line_row){0}));
    line_table_deinit(&table);
    return compared;
}

/* libdw has the file apart, so that it also inflates the sections in its own way. */
static size_t check_file(int file)
{
    Dwarf *dwarf = dwarf_begin(file, DWARF_C_READ);
    struct object *object;
    Dwarf_Die unit;
    size_t compared = 0;

    assert_non_null(dwarf);
    assert_int_equal(object_open(file, &object), 0);
    struct line_sections sections = {object_section_bytes(object, ".debug_line", NULL),
                                     object_section_bytes(object, ".debug_line_str", NULL),
                                     object_section_bytes(object, ".debug_str", NULL)};

    for (Dwarf_CU *next = NULL; dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;)
        compared += check_unit(&sections, &unit);
    object_close(object);
    dwarf_end(dwarf);
    return compared;
}

TEST(every_row_of_libc_agrees_with_libdw)
{
    struct link_map *library = NULL;
    struct object *libc;

    assert_int_equal(dlinfo(dlopen("libc.so.6", RTLD_LAZY), RTLD_DI_LINKMAP, &library), 0);
    AUTO_CLOSE int file = open(library->l_name, O_RDONLY | O_CLOEXEC);
    assert_int_equal(object_open(file, &libc), 0);
    AUTO_FREE char *path =
        memory_format("/usr/lib/debug/.build-id/%.2s/%s.debug", libc->build_id, libc->build_id + 2);
    AUTO_CLOSE int debug = open(path, O_RDONLY | O_CLOEXEC);

    assert_true(check_file(debug) > 100000);
    object_close(libc);
}

TEST(each_version_from_each_compiler_agrees_with_libdw)
{
    static const char *const builds[] = {
        "gcc -gdwarf-2",   "gcc -gdwarf-4 -gz", "gcc -gdwarf-5 -ffunction-sections",
        "clang -gdwarf-3", "clang -gdwarf-4",   "clang -gdwarf-5 -gdwarf64",
    };

    for (size_t i = 0; i < ARRAY_SIZE(builds); i++) {
        AUTO_CLOSE int output = memfd_create("program", 0);
        AUTO_FREE char *command =
            memory_format("%s -O2 -o /dev/fd/%d tests/workloads/tour.c", builds[i], output);
        char *arguments[] = {"sh", "-c", command, NULL};
        pid_t compiler;
        int status;

        assert_int_equal(posix_spawnp(&compiler, "sh", NULL, NULL, arguments, environ), 0);
        assert_int_equal(waitpid(compiler, &status, 0), compiler);
        assert_int_equal(status, 0);
        assert_true(check_file(output) > 10);
    }
}

TEST(dropped_code_does_not_lend_its_lines_to_the_code_that_was_kept)
{
    /* In DWARF 2, line 1 from 0 to 0x70, and line 7 from 0x20 to 0x30. */
    static const char program[] = "\x37\0\0\0\x02\0\x17\0\0\0"
                                  "\x01\x01\xfb\x0e\x0a\0\1\1\1\1\0\0\0\1"
                                  "\0a.c\0\0\0\0\0"
                                  "\x01\x02\x28\x01\x02\x48\0\1\1"
                                  "\0\x05\x02\x20\0\0\0\x03\x06\x01\x02\x10\0\1\1\0\0";
    struct line_sections sections = {cursor_over(program, sizeof(program))};
    struct line_table table;
    struct line_row row;

    line_table_init(&table, &sections, 0);
    assert_true(line_table_find(&table, 0x2f, &row));
    assert_int_equal(row.line, 7);
    assert_false(line_table_find(&table, 0x30, &row));
    line_table_deinit(&table);
}

TEST(functions_that_were_folded_give_a_line_only_where_they_agree)
{
    /* Both from 0x20 to 0x30. One is all on line 7, and the other moves to 8 halfway. */
    static const char program[] =
        "\x40\0\0\0\x02\0\x17\0\0\0"
        "\x01\x01\xfb\x0e\x0a\0\1\1\1\1\0\0\0\1"
        "\0a.c\0\0\0\0\0"
        "\0\x05\x02\x20\0\0\0\x03\x06\x01\x02\x10\0\1\1"
        "\x02\x20\x03\x06\x01\x02\x08\x03\x01\x01\x02\x08\0\1\1\0\0\0\0\0";
    struct line_sections sections = {cursor_over(program, sizeof(program))};
    struct line_table table;
    struct line_row row;

    line_table_init(&table, &sections, 0);
    assert_true(line_table_find(&table, 0x27, &row));
    assert_int_equal(row.line, 7);
    assert_false(line_table_find(&table, 0x28, &row));
    line_table_deinit(&table);
}

RUN_TESTS(CASE(functions_that_were_folded_give_a_line_only_where_they_agree),
          CASE(every_row_of_libc_agrees_with_libdw),
          CASE(each_version_from_each_compiler_agrees_with_libdw),
          CASE(dropped_code_does_not_lend_its_lines_to_the_code_that_was_kept))
