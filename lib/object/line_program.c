#include "lib/object/line_program.h"

#include <dwarf.h>

#define FIRST_ROW ((struct line_row){.line = 1, .file = 1})

/* The entries of DWARF 2 to 4, put as DWARF 5 would put them. */
static const uint8_t old_directory_format[] = {DW_LNCT_path, DW_FORM_string};
static const uint8_t old_file_format[] = {
    DW_LNCT_path,  DW_FORM_string, DW_LNCT_directory_index, DW_FORM_udata, DW_LNCT_timestamp,
    DW_FORM_udata, DW_LNCT_size,   DW_FORM_udata,
};

struct field {
    uint64_t number;
    /* Starts at a string, if the form is one. */
    struct cursor text;
};

struct path_entry {
    struct cursor name;
    uint64_t directory;
};

static uint64_t read_offset(const struct line_program *program, struct cursor *cursor)
{
    return program->is_wide ? cursor_u64(cursor) : cursor_u32(cursor);
}

/* Every form takes at least a byte, so the size of a list bounds the work of reading it. */
static struct field read_field(const struct line_program *program, struct cursor *cursor,
                               uint64_t form)
{
    struct cursor start = *cursor;

    switch (form) {
    case DW_FORM_string:
        cursor_string(cursor);
        return (struct field){.text = start};
    case DW_FORM_line_strp:
        return (struct field){
            .text = cursor_at(program->sections->line_strings, read_offset(program, cursor))};
    case DW_FORM_strp:
        return (struct field){
            .text = cursor_at(program->sections->strings, read_offset(program, cursor))};
    case DW_FORM_udata:
        return (struct field){cursor_uleb(cursor)};
    case DW_FORM_data1:
        return (struct field){cursor_u8(cursor)};
    case DW_FORM_data2:
        return (struct field){cursor_u16(cursor)};
    case DW_FORM_data4:
        return (struct field){cursor_u32(cursor)};
    case DW_FORM_data8:
        return (struct field){cursor_u64(cursor)};
    case DW_FORM_data16:
        cursor_take(cursor, 16);
        break;
    case DW_FORM_block:
        cursor_take(cursor, cursor_uleb(cursor));
        break;
    default:
        cursor_fail(cursor);
    }
    return (struct field){0};
}

static struct path_entry read_entry(const struct line_program *program, struct cursor format,
                                    struct cursor *cursor)
{
    struct path_entry entry = {0};

    while (format.left > 0) {
        uint64_t meaning = cursor_uleb(&format);
        struct field field = read_field(program, cursor, cursor_uleb(&format));

        if (meaning == DW_LNCT_path)
            entry.name = field.text;
        else if (meaning == DW_LNCT_directory_index)
            entry.directory = field.number;
    }
    return entry;
}

static void add_path(const struct line_program *program, struct line_paths *paths,
                     struct cursor *header)
{
    if (paths->offsets.count == LINE_PATH_LIMIT || paths->format.left == 0)
        cursor_fail(header);

    vector_push(&paths->offsets, paths->entries.left - header->left);
    read_entry(program, paths->format, header);
}

static void read_old_paths(const struct line_program *program, struct line_paths *paths,
                           struct cursor format, struct cursor *header)
{
    *paths = (struct line_paths){format, *header};
    while (header->left > 0 && *header->next != '\0')
        add_path(program, paths, header);
    cursor_u8(header);
}

static void read_paths(const struct line_program *program, struct line_paths *paths,
                       struct cursor *header)
{
    unsigned field_count = cursor_u8(header);
    struct cursor format = *header;

    for (unsigned i = 0; i < 2 * field_count; i++)
        cursor_uleb(header);
    format.left -= header->left;

    uint64_t count = cursor_uleb(header);
    *paths = (struct line_paths){format, *header};
    while (count-- > 0 && !header->failed)
        add_path(program, paths, header);
}

static bool read_header(struct line_program *program, struct cursor *header)
{
    program->instruction_length = cursor_u8(header);
    bool has_bundles = program->version >= 4 && cursor_u8(header) > 1;
    cursor_u8(header); /* Whether rows start as statements, which only a debugger cares about. */
    program->line_base = cursor_value(header, int8_t);
    program->line_range = cursor_u8(header);
    program->opcode_base = cursor_u8(header);
    program->operand_counts = cursor_take(header, program->opcode_base - 1ULL);

    if (program->version == 5) {
        read_paths(program, &program->directories, header);
        read_paths(program, &program->files, header);
    } else {
        read_old_paths(program, &program->directories,
                       cursor_over(old_directory_format, sizeof(old_directory_format)), header);
        read_old_paths(program, &program->files,
                       cursor_over(old_file_format, sizeof(old_file_format)), header);
    }
    return !header->failed && !has_bundles && program->line_range > 0;
}

void line_program_init(struct line_program *program, const struct line_sections *sections,
                       uint64_t offset)
{
    struct cursor cursor = cursor_at(sections->lines, offset);
    uint64_t length = cursor_u32(&cursor);

    *program = (struct line_program){sections, .is_wide = length == UINT32_MAX};
    struct cursor unit = cursor_split(&cursor, program->is_wide ? cursor_u64(&cursor) : length);
    program->version = cursor_u16(&unit);
    if (program->version == 5)
        cursor_take(&unit, 2); /* The sizes of an address and a segment selector. */

    struct cursor header = cursor_split(&unit, read_offset(program, &unit));
    if (program->version >= 2 && program->version <= 5 && read_header(program, &header))
        program->instructions = unit;
    else
        line_program_deinit(program);
}

void line_program_deinit(struct line_program *program)
{
    vector_deinit(&program->directories.offsets);
    vector_deinit(&program->files.offsets);
}

/* NULL if there is none. Before DWARF 5 the lists count from 1. */
static const char *find_path(const struct line_program *program, const struct line_paths *paths,
                             uint64_t number, uint64_t *directory)
{
    uint64_t index = number - (program->version < 5);
    if (index >= paths->offsets.count)
        return NULL;

    struct cursor cursor = cursor_at(paths->entries, paths->offsets.items[index]);
    struct path_entry entry = read_entry(program, paths->format, &cursor);
    const char *name = cursor_string(&entry.name);

    *directory = entry.directory;
    return entry.name.failed ? NULL : name;
}

bool line_program_file(const struct line_program *program, uint64_t number, struct line_file *file)
{
    uint64_t directory = 0;

    file->name = find_path(program, &program->files, number, &directory);
    file->directory = find_path(program, &program->directories, directory, &(uint64_t){0});
    return file->name && (file->directory || (directory == 0 && program->version < 5));
}

struct line_reader line_program_start(const struct line_program *program)
{
    return (struct line_reader){program->instructions, FIRST_ROW};
}

/* This and the next return whether the instruction makes a row. */
static bool run_extended(struct line_reader *reader)
{
    struct cursor operands =
        cursor_split(&reader->instructions, cursor_uleb(&reader->instructions));
    uint8_t opcode = cursor_u8(&operands);

    if (opcode == DW_LNE_set_address)
        reader->row.address = operands.left == 4 ? cursor_u32(&operands) : cursor_u64(&operands);
    if (operands.failed)
        cursor_fail(&reader->instructions);

    reader->is_end = opcode == DW_LNE_end_sequence;
    return reader->is_end;
}

static bool run_standard(const struct line_program *program, struct line_reader *reader,
                         uint8_t opcode)
{
    struct cursor *cursor = &reader->instructions;
    struct line_row *row = &reader->row;

    switch (opcode) {
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        row->address += cursor_uleb(cursor) * program->instruction_length;
        break;
    case DW_LNS_const_add_pc:
        row->address += (uint64_t)(UINT8_MAX - program->opcode_base) / program->line_range *
                        program->instruction_length;
        break;
    case DW_LNS_fixed_advance_pc:
        row->address += cursor_u16(cursor);
        break;
    case DW_LNS_advance_line:
        row->line += (uint32_t)cursor_sleb(cursor);
        break;
    case DW_LNS_set_file:
        row->file = (uint32_t)MINIMUM(cursor_uleb(cursor), (uint64_t)UINT32_MAX);
        break;
    default:
        for (unsigned i = 0; i < program->operand_counts[opcode - 1]; i++)
            cursor_uleb(cursor);
    }
    return false;
}

bool line_program_next(const struct line_program *program, struct line_reader *reader)
{
    if (reader->is_end)
        *reader = (struct line_reader){reader->instructions, FIRST_ROW};

    while (reader->instructions.left > 0) {
        uint8_t opcode = cursor_u8(&reader->instructions);

        if (opcode >= program->opcode_base) {
            unsigned special = opcode - program->opcode_base;

            reader->row.address +=
                (uint64_t)(special / program->line_range) * program->instruction_length;
            reader->row.line += (uint32_t)program->line_base + special % program->line_range;
            return true;
        }
        if (opcode == 0 ? run_extended(reader) : run_standard(program, reader, opcode))
            return true;
    }
    return false;
}
