#include "lib/object/line_table.h"

#define NO_FILE UINT32_MAX

static void copy_files(struct line_table *table, Dwarf_Die *unit)
{
    Dwarf_Files *files;
    size_t count;

    if (dwarf_getsrcfiles(unit, &files, &count))
        return;

    for (size_t i = 0; i < count; i++) {
        vector_push(&table->files, table->names.count);
        buffer_append_string(&table->names, dwarf_filesrc(files, i, NULL, NULL));
    }
}

static struct line_row convert(Dwarf_Line *line)
{
    struct line_row row = {.file = NO_FILE};
    Dwarf_Files *files;
    size_t file;
    int number;
    bool is_end;

    dwarf_lineaddr(line, &row.address);
    if (dwarf_lineendsequence(line, &is_end) == 0 && !is_end && dwarf_lineno(line, &number) == 0 &&
        dwarf_line_file(line, &files, &file) == 0)
        row = (struct line_row){row.address, (uint32_t)number, (uint32_t)file};
    return row;
}

/* Of rows at one address the last holds, and one that repeats the place before it says nothing. */
static void add_row(struct line_table *table, struct line_row row)
{
    if (table->rows.count > 0 && table->rows.items[table->rows.count - 1].address == row.address)
        table->rows.count--;

    const struct line_row *last =
        table->rows.count > 0 ? &table->rows.items[table->rows.count - 1] : NULL;
    if (!last || last->line != row.line || last->file != row.file)
        vector_push(&table->rows, row);
}

size_t line_table_read(struct line_table *table, Dwarf_Die *unit)
{
    Dwarf_Lines *lines;
    size_t count;

    if (dwarf_getsrclines(unit, &lines, &count))
        return 0;

    copy_files(table, unit);
    for (size_t i = 0; i < count; i++)
        add_row(table, convert(dwarf_onesrcline(lines, i)));
    return count;
}

void line_table_deinit(struct line_table *table)
{
    vector_deinit(&table->rows);
    vector_deinit(&table->files);
    vector_deinit(&table->names);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
    size_t after = vector_partition_point(&table->rows, row, row->address <= address);

    return after > 0 && table->rows.items[after - 1].file != NO_FILE ? &table->rows.items[after - 1]
                                                                     : NULL;
}

const char *line_table_file(const struct line_table *table, uint64_t index)
{
    return index < table->files.count ? table->names.items + table->files.items[index] : NULL;
}
