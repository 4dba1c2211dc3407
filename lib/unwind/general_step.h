/*
 * Unwinds one frame directly from its DWARF row, when no unwind rule can express that row. It reads
 * registers and memory through the same functions as walker.h.
 */
#pragma once

#include "lib/unwind/cfi_rows.h"
#include "lib/unwind/expression.h"
#include "lib/unwind/walker.h"

struct general_step {
    struct walker_host *host;
    const struct unwind_state *state;
    /* Why an expression last lacked an input. */
    enum unwind_status input_status;
};

static inline bool general_input_register(void *context, uint64_t number, uint64_t *value)
{
    struct general_step *step = context;

    *value = step->state->pc;
    if (number < ARCH_REGISTER_COUNT)
        step->input_status = walker_get_register(step->host, step->state, number, value);
    else
        step->input_status = number == ARCH_PC ? UNWIND_CONTINUE : UNWIND_BAD_INFO;
    return !step->input_status;
}

static inline bool general_input_memory(void *context, uint64_t address, uint64_t *value)
{
    struct general_step *step = context;

    step->input_status = walker_read(step->host, address, value);
    return !step->input_status;
}

static inline enum unwind_status general_evaluate(struct general_step *step,
                                                  struct cursor expression, const uint64_t *cfa,
                                                  uint64_t *value)
{
    struct expression_inputs inputs = {general_input_register, general_input_memory, step};
    int error = expression_evaluate(expression, &inputs, cfa, value);

    if (error == -ENODATA)
        return step->input_status;
    return error ? UNWIND_BAD_INFO : UNWIND_CONTINUE;
}

static inline enum unwind_status general_find_cfa(struct general_step *step,
                                                  const struct cfi_row *row, uint64_t *cfa)
{
    if (row->cfa_expression.left > 0)
        return general_evaluate(step, row->cfa_expression, NULL, cfa);

    general_input_register(step, row->cfa_register, cfa);
    *cfa += (uint64_t)row->cfa_offset;
    return step->input_status;
}

/* The caller's value of a register. */
static inline enum unwind_status general_recover(struct general_step *step,
                                                 const struct cfi_row *row, uint64_t cfa,
                                                 uint32_t number, uint64_t *value)
{
    const struct cfi_column *column = &row->columns[number];
    enum unwind_status status = UNWIND_CONTINUE;

    switch (column->place) {
    case CFI_SAME:
        *value = cfa;
        if (number == ARCH_SP)
            return UNWIND_CONTINUE;
        if (!(ARCH_SAVED_MASK >> number & 1))
            return UNWIND_NO_INFO;
        return walker_get_register(step->host, step->state, number, value);
    case CFI_IN_REGISTER:
        general_input_register(step, (uint64_t)column->value, value);
        return step->input_status;
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        *value = cfa + (uint64_t)column->value;
        break;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        status = general_evaluate(step, column->expression, &cfa, value);
        break;
    default:
        return UNWIND_NO_INFO;
    }

    bool is_address = column->place == CFI_AT_OFFSET || column->place == CFI_AT_EXPRESSION;
    return status || !is_address ? status : walker_read(step->host, *value, value);
}

static inline enum unwind_status general_step(struct walker_host *host, struct unwind_state *state,
                                              const struct cfi_function *function,
                                              const struct cfi_row *row)
{
    struct general_step step = {host, state};
    struct unwind_state caller = {0};
    uint64_t cfa = 0;

    enum unwind_status status = general_find_cfa(&step, row, &cfa);
    if (!status)
        status = general_recover(&step, row, cfa, ARCH_PC, &caller.pc);
    if (status)
        return status;

    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        if (!general_recover(&step, row, cfa, number, &caller.registers[number]))
            caller.known |= 1U << number;
    }
    if (!(caller.known >> ARCH_SP & 1))
        return UNWIND_BAD_INFO;

    caller.flags = function->is_signal_frame ? UNWIND_INTERRUPTED : 0;
    *state = caller;
    return UNWIND_CONTINUE;
}
