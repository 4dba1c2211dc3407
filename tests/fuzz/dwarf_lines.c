/* A DWARF line program: its header, its files, and finding an address among its rows. */
#include "lib/object/line_table.h"
#include "lib/object/object.h"
#include "tests/fuzz/support/harness.h"

#define CHECK_LIMIT 64

static void check_files(const struct line_program *program)
{
    struct line_file file;

    for (uint64_t number = 0; number < CHECK_LIMIT; number++) {
        if (line_program_file(program, number, &file))
            REQUIRE(strlen(file.name) + (file.directory ? strlen(file.directory) : 0) < 1U << 17);
    }
}

void fuzz_one(struct cursor input)
{
    AUTO_PART struct cursor lines = fuzz_take_part(&input);
    AUTO_PART struct cursor strings = fuzz_take_part(&input);
    struct line_sections sections = {lines, strings, strings};
    struct line_table table;
    struct line_row row;

    line_table_init(&table, &sections, 0);
    check_files(&table.program);
    for (size_t i = 0; i < table.stretches.count && i < CHECK_LIMIT; i++) {
        const struct line_stretch *stretch = &table.stretches.items[i];

        REQUIRE(stretch->first.address < stretch->end);
        REQUIRE(!line_table_find(&table, stretch->first.address, &row) ||
                row.address <= stretch->first.address);
        REQUIRE(!line_table_find(&table, stretch->end - 1, &row) || row.address < stretch->end);
    }
    line_table_deinit(&table);
}

void fuzz_make_seeds(void)
{
    static const char *const specimens[] = {"debug-frame", "dwarf-4"};

    for (size_t i = 0; i < ARRAY_SIZE(specimens); i++) {
        AUTO_BUFFER struct buffer bytes = {0};
        AUTO_BUFFER struct buffer seed = {0};
        struct object *object;

        fuzz_read_specimen(specimens[i], &bytes);
        AUTO_CLOSE int file = fuzz_file(fuzz_bytes_of(&bytes));
        REQUIRE(object_open(file, &object) == 0);

        struct cursor lines = object_section_bytes(object, ".debug_line", NULL);
        struct cursor strings = object_section_bytes(object, ".debug_line_str", NULL);
        REQUIRE(lines.left > 0);
        fuzz_append_part(&seed, lines.next, lines.left);
        fuzz_append_part(&seed, strings.next, strings.left);
        fuzz_seed(seed.items, seed.count);
        object_close(object);
    }
}
