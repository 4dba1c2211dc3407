#include "lib/unwind/cfi_rows.h"

#include <dwarf.h>

/* Multiplies as unsigned, since a corrupt file can make the product overflow. */
static int64_t scale(const struct cfi_rows *rows, uint64_t factor)
{
    return (int64_t)(factor * (uint64_t)rows->function->data_alignment);
}

static struct cursor read_block(struct cursor *cursor)
{
    return cursor_split(cursor, cursor_uleb(cursor));
}

/* Reads the operands of an instruction that describes one register. */
static struct cfi_column read_column(struct cfi_rows *rows, uint8_t opcode, uint64_t number)
{
    struct cursor *cursor = &rows->instructions;

    switch (opcode) {
    case DW_CFA_offset_extended:
        return (struct cfi_column){CFI_AT_OFFSET, .value = scale(rows, cursor_uleb(cursor))};
    case DW_CFA_offset_extended_sf:
        return (struct cfi_column){CFI_AT_OFFSET, .value = scale(rows, cursor_sleb(cursor))};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct cfi_column){CFI_AT_OFFSET, .value = scale(rows, -cursor_uleb(cursor))};
    case DW_CFA_val_offset:
        return (struct cfi_column){CFI_IS_OFFSET, .value = scale(rows, cursor_uleb(cursor))};
    case DW_CFA_val_offset_sf:
        return (struct cfi_column){CFI_IS_OFFSET, .value = scale(rows, cursor_sleb(cursor))};
    case DW_CFA_register:
        return (struct cfi_column){CFI_IN_REGISTER, .value = (int64_t)cursor_uleb(cursor)};
    case DW_CFA_expression:
        return (struct cfi_column){CFI_AT_EXPRESSION, .expression = read_block(cursor)};
    case DW_CFA_val_expression:
        return (struct cfi_column){CFI_IS_EXPRESSION, .expression = read_block(cursor)};
    case DW_CFA_undefined:
        return (struct cfi_column){.place = CFI_UNDEFINED};
    case DW_CFA_restore_extended:
        return rows->initial.columns[number < CFI_COLUMN_COUNT ? number : 0];
    case DW_CFA_same_value:
        break;
    default:
        cursor_fail(cursor);
    }
    return (struct cfi_column){.place = CFI_SAME};
}

static void set_column(struct cfi_rows *rows, uint8_t opcode, uint64_t number)
{
    struct cfi_column column = read_column(rows, opcode, number);

    /* Higher numbers are vector and status registers, which no walk needs. */
    if (number < CFI_COLUMN_COUNT)
        rows->row.columns[number] = column;
}

/* Returns whether the opcode was one that defines the CFA. */
static bool define_cfa(struct cfi_rows *rows, uint8_t opcode)
{
    struct cursor *cursor = &rows->instructions;
    struct cfi_row *row = &rows->row;

    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
        opcode == DW_CFA_def_cfa_register) {
        row->cfa_register = cursor_uleb(cursor);
        row->cfa_expression = cursor_over(NULL, 0);
    }

    switch (opcode) {
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_offset:
        row->cfa_offset = (int64_t)cursor_uleb(cursor);
        return true;
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_offset_sf:
        row->cfa_offset = scale(rows, cursor_sleb(cursor));
        return true;
    case DW_CFA_def_cfa_expression:
        row->cfa_expression = read_block(cursor);
        return true;
    default:
        return opcode == DW_CFA_def_cfa_register;
    }
}

static void run_extended(struct cfi_rows *rows, uint8_t opcode)
{
    const struct cfi_function *function = rows->function;
    struct cursor *cursor = &rows->instructions;

    switch (opcode) {
    case DW_CFA_nop:
        break;
    case DW_CFA_set_loc:
        rows->location = cfi_read_pointer(function->section, cursor, function->pointer_encoding);
        break;
    case DW_CFA_advance_loc1:
        rows->location += cursor_u8(cursor) * function->code_alignment;
        break;
    case DW_CFA_advance_loc2:
        rows->location += cursor_u16(cursor) * function->code_alignment;
        break;
    case DW_CFA_advance_loc4:
        rows->location += cursor_u32(cursor) * function->code_alignment;
        break;
    case DW_CFA_remember_state:
        if (rows->remembered_count == CFI_REMEMBER_LIMIT)
            cursor_fail(cursor);
        else
            rows->remembered[rows->remembered_count++] = rows->row;
        break;
    case DW_CFA_restore_state:
        if (rows->remembered_count == 0)
            cursor_fail(cursor);
        else
            rows->row = rows->remembered[--rows->remembered_count];
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(cursor);
        break;
    default:
        if (!define_cfa(rows, opcode))
            set_column(rows, opcode, cursor_uleb(cursor));
    }
}

static void run_instruction(struct cfi_rows *rows)
{
    uint8_t opcode = cursor_u8(&rows->instructions);
    uint8_t operand = opcode & 0x3f;

    switch (opcode & 0xc0) {
    case DW_CFA_advance_loc:
        rows->location += operand * rows->function->code_alignment;
        break;
    case DW_CFA_offset:
        set_column(rows, DW_CFA_offset_extended, operand);
        break;
    case DW_CFA_restore:
        set_column(rows, DW_CFA_restore_extended, operand);
        break;
    default:
        run_extended(rows, opcode);
    }
}

void cfi_rows_init(struct cfi_rows *rows, const struct cfi_function *function)
{
    /* Field by field, since this runs for every function and `remembered` is large. */
    rows->function = function;
    rows->row = (struct cfi_row){.cfa_register = UINT64_MAX};
    rows->initial = rows->row;
    rows->remembered_count = 0;
    rows->location = function->begin;

    rows->instructions = function->initial_instructions;
    while (rows->instructions.left > 0)
        run_instruction(rows);

    if (!rows->instructions.failed)
        rows->instructions = function->instructions;
    rows->initial = rows->row;
    rows->location = function->begin;
    rows->begin = function->begin;
    rows->end = function->begin;
}

int cfi_rows_next(struct cfi_rows *rows)
{
    rows->begin = rows->end;
    if (rows->begin >= rows->function->end)
        return 0;

    while (rows->location == rows->begin && rows->instructions.left > 0)
        run_instruction(rows);
    if (rows->instructions.failed || rows->location < rows->begin)
        return -EBADMSG;

    bool is_last = rows->location == rows->begin;
    rows->end = is_last ? rows->function->end : MINIMUM(rows->location, rows->function->end);
    return 1;
}

int cfi_rows_find(struct cfi_rows *rows, const struct cfi_function *function, uint64_t address)
{
    cfi_rows_init(rows, function);
    while (cfi_rows_next(rows) > 0) {
        if (address < rows->end)
            return 0;
    }
    return -EBADMSG;
}
