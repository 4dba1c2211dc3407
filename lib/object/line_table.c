#include "lib/object/line_table.h"

#define STRETCH_ROWS 32
#define STRETCH_SIZE_LIMIT 4096

/* How many stretches may start inside another before the search gives up on finding that. */
#define OVERLAP_LIMIT 64

static int compare_stretches(const void *left, const void *right)
{
    return COMPARE(((const struct line_stretch *)left)->first.address,
                   ((const struct line_stretch *)right)->first.address);
}

/* Takes the rows from the reader's own up to the end of their run of code. */
static void add_sequence(struct line_table *table, struct line_reader *reader)
{
    const struct line_program *program = &table->program;

    /* A linker gives the code that it drops the address 0, or 1, or -1. */
    bool is_dropped = reader->row.address <= 1 || reader->row.address >= UINT64_MAX - 1;

    for (bool has_row = true; has_row && !reader->is_end;) {
        size_t left = reader->instructions.left;
        struct line_stretch stretch = {reader->row, reader->row.address,
                                       program->instructions.left - left};

        for (int i = 0; i < STRETCH_ROWS && !reader->is_end &&
                        left - reader->instructions.left <= STRETCH_SIZE_LIMIT;
             i++) {
            stretch.size = left - reader->instructions.left;
            has_row = line_program_next(program, reader);
            if (!has_row || reader->row.address < stretch.end)
                break;
            stretch.end = reader->row.address;
        }
        if (!is_dropped && stretch.first.address < stretch.end)
            vector_push(&table->stretches, stretch);
    }
}

void line_table_init(struct line_table *table, const struct line_sections *sections,
                     uint64_t offset)
{
    *table = (struct line_table){0};
    line_program_init(&table->program, sections, offset);

    struct line_reader reader = line_program_start(&table->program);
    while (line_program_next(&table->program, &reader))
        add_sequence(table, &reader);
    vector_sort(&table->stretches, compare_stretches);
}

void line_table_deinit(struct line_table *table)
{
    line_program_deinit(&table->program);
    vector_deinit(&table->stretches);
}

static struct line_row find_in_stretch(const struct line_program *program,
                                       const struct line_stretch *stretch, uint64_t address)
{
    struct line_reader reader = {
        cursor_over(program->instructions.next + stretch->offset, stretch->size), stretch->first};
    struct line_row row = reader.row;

    while (line_program_next(program, &reader) && reader.row.address <= address)
        row = reader.row;
    return row;
}

bool line_table_find(const struct line_table *table, uint64_t address, struct line_row *row)
{
    size_t after = vector_partition_point(&table->stretches, each, each->first.address <= address);
    bool is_found = false;

    for (size_t back = 1; back <= after && back <= OVERLAP_LIMIT; back++) {
        const struct line_stretch *stretch = &table->stretches.items[after - back];
        if (address >= stretch->end)
            continue;

        struct line_row found = find_in_stretch(&table->program, stretch, address);
        if (is_found && (found.line != row->line || found.file != row->file))
            return false;
        *row = found;
        is_found = true;
    }
    return is_found;
}
