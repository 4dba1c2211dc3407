#include "lib/unwind/cfi_rule.h"

#include <dwarf.h>

/* Every step below returns false if the row does not fit a rule. */

static bool set_cfa(struct unwind_rule *rule, enum rule_kind kind, uint64_t base, int64_t offset)
{
    rule->kind = kind;
    rule->base = (uint8_t)base;
    rule->offset = (int32_t)offset;
    return base < ARCH_REGISTER_COUNT && rule->offset == offset;
}

/* Reads "register + offset". */
static bool take_register(struct cursor *expression, uint64_t *number, int64_t *offset)
{
    uint8_t opcode = cursor_u8(expression);

    *number = (uint64_t)opcode - DW_OP_breg0;
    *offset = cursor_sleb(expression);
    return opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31 && !expression->failed;
}

/* Linkers write "SP + N + (PC & 15 >= M) << 3", for entries that push a word part way through. */
bool cfi_rule_varies(const struct cfi_row *row)
{
    static const uint8_t middle[] = {DW_OP_breg0 + ARCH_PC, 0, DW_OP_lit15, DW_OP_and};
    static const uint8_t end[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const uint8_t *bytes = row->cfa_expression.next;

    return row->cfa_expression.left == 11 && bytes[0] == DW_OP_breg0 + ARCH_SP &&
           memcmp(bytes + 2, middle, sizeof(middle)) == 0 && bytes[6] >= DW_OP_lit0 &&
           bytes[6] <= DW_OP_lit15 && memcmp(bytes + 7, end, sizeof(end)) == 0;
}

/* Reads "dereference, and perhaps add a constant". */
static bool take_load(struct cursor *expression, uint64_t *addend)
{
    *addend = 0;
    if (cursor_u8(expression) != DW_OP_deref)
        return false;

    if (expression->left > 0 && expression->next[0] == DW_OP_plus_uconst) {
        cursor_u8(expression);
        *addend = cursor_uleb(expression);
    }
    return !expression->failed;
}

static bool convert_cfa(const struct cfi_row *row, uint64_t address, struct unwind_rule *rule)
{
    struct cursor expression = row->cfa_expression;
    uint64_t base;
    int64_t offset;

    if (expression.left == 0)
        return set_cfa(rule, RULE_OFFSET, row->cfa_register, row->cfa_offset);
    if (!take_register(&expression, &base, &offset))
        return false;
    if (expression.left == 0)
        return set_cfa(rule, RULE_OFFSET, base, offset);

    if (cfi_rule_varies(row)) {
        bool has_pushed = address % 16 >= (uint64_t)row->cfa_expression.next[6] - DW_OP_lit0;

        return set_cfa(rule, RULE_OFFSET, base, offset + (has_pushed ? ARCH_WORD : 0));
    }

    uint64_t addend;
    if (!take_load(&expression, &addend))
        return false;

    /* OCaml gets from a fiber to its parent through the parent's descriptor. */
    if (addend == 0 && expression.left > 0) {
        rule->flags |= RULE_TWICE;
        if (!take_load(&expression, &addend))
            return false;
    }

    rule->addend = (int16_t)addend;
    return addend <= INT16_MAX && expression.left == 0 &&
           set_cfa(rule, RULE_INDIRECT, base, offset);
}

static bool convert_return_address(const struct cfi_column *column, struct unwind_rule *rule)
{
    if (column->place != CFI_IN_REGISTER)
        return column->place == CFI_AT_OFFSET && rule_to_words(column->value, &rule->return_at);

    rule->flags |= RULE_RETURN_IN_REGISTER;
    rule->return_at = (int16_t)column->value;
    return (uint64_t)column->value < ARCH_REGISTER_COUNT;
}

static bool convert_saved_registers(const struct cfi_row *row, struct unwind_rule *rule)
{
    for (uint32_t slot = 0; slot < ARCH_SAVED_COUNT; slot++) {
        struct cfi_column column = row->columns[arch_saved_register(slot)];
        uint64_t base;

        if (column.place == CFI_SAME || column.place == CFI_UNDEFINED) {
            rule->saved[slot] = column.place == CFI_SAME ? RULE_SAME : RULE_LOST;
            continue;
        }

        if (column.place == CFI_AT_EXPRESSION &&
            take_register(&column.expression, &base, &column.value) && base == ARCH_FP &&
            column.expression.left == 0)
            rule->saved_from_register |= 1U << slot;
        else if (column.place != CFI_AT_OFFSET)
            return false;

        if (!rule_to_words(column.value, &rule->saved[slot]))
            return false;
    }
    return true;
}

static bool is_kernel_signal_frame(const struct cfi_function *function, const struct cfi_row *row)
{
    struct cursor expression = row->cfa_expression;
    uint64_t base;
    int64_t offset;

    return function->is_signal_frame && take_register(&expression, &base, &offset) &&
           base == ARCH_SP && offset == arch_signal_offset(ARCH_SP);
}

/*
 * A function that switches stacks may call itself a signal frame, as OCaml's do, since gdb would
 * otherwise stop there. One that really interrupts its caller has to save every register.
 */
static bool has_interrupted(const struct cfi_function *function, const struct cfi_row *row)
{
    return function->is_signal_frame && row->columns[ARCH_SCRATCH].place != CFI_SAME;
}

struct unwind_rule cfi_rule_from_row(const struct cfi_function *function, const struct cfi_row *row,
                                     uint64_t address)
{
    struct unwind_rule rule = {0};

    if (function->return_column != ARCH_PC)
        return (struct unwind_rule){.kind = RULE_CORRUPT};
    if (row->columns[ARCH_PC].place == CFI_UNDEFINED)
        return (struct unwind_rule){.kind = RULE_OUTERMOST};
    if (is_kernel_signal_frame(function, row))
        return (struct unwind_rule){.kind = RULE_SIGNAL};

    if (!has_interrupted(function, row) && row->columns[ARCH_SP].place == CFI_SAME &&
        convert_cfa(row, address, &rule) && convert_return_address(&row->columns[ARCH_PC], &rule) &&
        convert_saved_registers(row, &rule))
        return rule;
    return (struct unwind_rule){.kind = RULE_GENERAL};
}
