#include "lib/unwind/snapshot.h"

#include "lib/unwind/expression.h"
#include "lib/unwind/walker.h"

struct walker_host {
    const struct stack_snapshot *snapshot;
    const struct code_locator *locator;
    struct unwind_state *state;
    struct code_location location;
    /* Why an expression last lacked an input. */
    enum unwind_status input_status;
};

enum unwind_status snapshot_read(const struct stack_snapshot *snapshot, uint64_t address,
                                 uint64_t *value)
{
    uint64_t offset = address - snapshot->address;
    struct cursor cursor = cursor_at(snapshot->bytes, offset);
    uint64_t page = offset / ARCH_PAGE_SIZE;

    *value = cursor_u64(&cursor);
    if (cursor.failed || page >= 64)
        return UNWIND_BEYOND_COPY;
    return snapshot->readable_pages >> page & 1 ? UNWIND_CONTINUE : UNWIND_UNREADABLE;
}

static enum unwind_status walker_read(struct walker_host *host, uint64_t address, uint64_t *value)
{
    return snapshot_read(host->snapshot, address, value);
}

static enum unwind_status walker_find_rule(struct walker_host *host, uint64_t address,
                                           struct unwind_rule *rule)
{
    host->location = (struct code_location){0};

    enum unwind_status status =
        host->locator->locate(host->locator->context, address, &host->location);
    *rule = host->location.rule;
    return status;
}

static bool input_register(void *context, uint64_t number, uint64_t *value)
{
    struct walker_host *host = context;

    *value = host->state->pc;
    if (number < ARCH_REGISTER_COUNT)
        host->input_status = walker_get_register(host, host->state, number, value);
    else
        host->input_status = number == ARCH_PC ? UNWIND_CONTINUE : UNWIND_BAD_INFO;
    return !host->input_status;
}

static bool input_memory(void *context, uint64_t address, uint64_t *value)
{
    struct walker_host *host = context;

    host->input_status = walker_read(host, address, value);
    return !host->input_status;
}

static enum unwind_status evaluate(struct walker_host *host, struct cursor expression,
                                   const uint64_t *cfa, uint64_t *value)
{
    struct expression_inputs inputs = {input_register, input_memory, host};
    int error = expression_evaluate(expression, &inputs, cfa, value);

    if (error == -ENODATA)
        return host->input_status;
    return error ? UNWIND_BAD_INFO : UNWIND_CONTINUE;
}

static enum unwind_status find_cfa(struct walker_host *host, const struct cfi_row *row,
                                   uint64_t *cfa)
{
    if (row->cfa_expression.left > 0)
        return evaluate(host, row->cfa_expression, NULL, cfa);

    input_register(host, row->cfa_register, cfa);
    *cfa += (uint64_t)row->cfa_offset;
    return host->input_status;
}

/* The caller's value of a register. */
static enum unwind_status recover(struct walker_host *host, const struct cfi_row *row, uint64_t cfa,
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
        return walker_get_register(host, host->state, number, value);
    case CFI_IN_REGISTER:
        input_register(host, (uint64_t)column->value, value);
        return host->input_status;
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        *value = cfa + (uint64_t)column->value;
        break;
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        status = evaluate(host, column->expression, &cfa, value);
        break;
    default:
        return UNWIND_NO_INFO;
    }

    bool is_address = column->place == CFI_AT_OFFSET || column->place == CFI_AT_EXPRESSION;
    return status || !is_address ? status : walker_read(host, *value, value);
}

/* Takes the step that the walker has no rule for, straight from the DWARF. */
static enum unwind_status take_general_step(struct walker_host *host)
{
    struct cfi_function function;
    struct cfi_rows rows;
    struct unwind_state caller = {0};
    uint64_t cfa = 0;

    if (!host->location.source ||
        unwind_source_find_row(host->location.source, host->location.offset, &function, &rows))
        return UNWIND_NO_INFO;

    enum unwind_status status = find_cfa(host, &rows.row, &cfa);
    if (!status)
        status = recover(host, &rows.row, cfa, ARCH_PC, &caller.pc);
    if (status)
        return status;

    for (uint32_t number = 0; number < ARCH_REGISTER_COUNT; number++) {
        if (!recover(host, &rows.row, cfa, number, &caller.registers[number]))
            caller.known |= 1U << number;
    }
    if (!(caller.known >> ARCH_SP & 1))
        return UNWIND_BAD_INFO;

    caller.flags = function.is_signal_frame ? UNWIND_INTERRUPTED : 0;
    *host->state = caller;
    return UNWIND_CONTINUE;
}

static enum unwind_status locate_given_rule(void *rule, uint64_t address,
                                            struct code_location *location)
{
    (void)address;
    location->rule = *(const struct unwind_rule *)rule;
    return UNWIND_CONTINUE;
}

enum unwind_status snapshot_step(const struct stack_snapshot *snapshot,
                                 const struct unwind_rule *rule, struct unwind_state *state,
                                 struct unwind_frame *frame)
{
    struct unwind_rule copy = *rule;
    struct code_locator locator = {locate_given_rule, &copy};
    struct walker_host host = {.snapshot = snapshot, .locator = &locator, .state = state};

    return walker_step(&host, state, &copy, frame);
}

enum unwind_status snapshot_walk(const struct stack_snapshot *snapshot,
                                 const struct code_locator *locator, struct unwind_state *state,
                                 size_t frame_limit, struct frame_list *frames)
{
    struct walker_host host = {.snapshot = snapshot, .locator = locator, .state = state};

    while (frames->count < frame_limit) {
        struct unwind_rule rule;
        struct unwind_frame frame;
        enum unwind_status status = walker_step(&host, state, &rule, &frame);

        if (status == UNWIND_NEED_RULE && rule.kind == RULE_GENERAL)
            status = take_general_step(&host);
        if (!unwind_can_resume(status))
            vector_push(frames, frame);
        if (status)
            return status;
    }
    return UNWIND_TOO_DEEP;
}
