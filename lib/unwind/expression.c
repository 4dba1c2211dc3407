#include "lib/unwind/expression.h"

#include <dwarf.h>
#include <errno.h>

#define STACK_LIMIT 32
#define STEP_LIMIT 1000

struct machine {
    struct cursor whole;
    struct cursor code;
    const struct expression_inputs *inputs;
    uint64_t stack[STACK_LIMIT];
    size_t depth;
    bool lacks_input;
};

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == STACK_LIMIT)
        cursor_fail(&machine->code);
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    if (below_top < machine->depth)
        return machine->stack[machine->depth - 1 - below_top];

    cursor_fail(&machine->code);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);

    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(struct machine *machine, uint64_t number)
{
    uint64_t value = 0;

    machine->lacks_input |=
        !machine->inputs->get_register(machine->inputs->context, number, &value);
    push(machine, value + (uint64_t)cursor_sleb(&machine->code));
}

static void dereference(struct machine *machine, uint8_t size)
{
    uint64_t value = 0;

    machine->lacks_input |= !machine->inputs->read(machine->inputs->context, pop(machine), &value);
    push(machine, size < sizeof(value) ? value & ((1ULL << size * 8) - 1) : value);
}

static void branch(struct machine *machine, bool taken)
{
    int16_t distance = cursor_value(&machine->code, int16_t);
    uint64_t position = machine->whole.left - machine->code.left;

    if (taken && !machine->code.failed)
        machine->code = cursor_at(machine->whole, position + (uint64_t)(int64_t)distance);
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t left, uint64_t right)
{
    switch (opcode) {
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        cursor_fail(&machine->code);
        return 0;
    }
}

/* DW_OP_const1u to DW_OP_const8s: the sizes double, and each has an unsigned and a signed form. */
static uint64_t read_constant(struct cursor *code, uint8_t opcode)
{
    unsigned form = opcode - DW_OP_const1u;
    unsigned size = 1U << form / 2;
    uint64_t sign = 1ULL << (size * 8 - 1) % 64;
    uint64_t value = 0;

    cursor_read(code, &value, size);
    return form % 2 ? (value ^ sign) - sign : value;
}

static void run_binary(struct machine *machine, uint8_t opcode)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);

    if (opcode == DW_OP_swap)
        push(machine, right);
    push(machine, opcode == DW_OP_swap ? left : combine(machine, opcode, left, right));
}

static void run_operation(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;

    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(machine, opcode - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_const8s:
        return push(machine, read_constant(code, opcode));
    case DW_OP_constu:
    case DW_OP_consts:
        return push(machine, cursor_leb128(code, opcode == DW_OP_consts));
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(machine, opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return push_register(machine, cursor_uleb(code));
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, cursor_u8(code));
    case DW_OP_dup:
    case DW_OP_over:
        return push(machine, peek(machine, opcode == DW_OP_over));
    case DW_OP_pick:
        return push(machine, peek(machine, cursor_u8(code)));
    case DW_OP_drop:
        return (void)pop(machine);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + cursor_uleb(code));
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_not:
        return push(machine, ~pop(machine));
    case DW_OP_skip:
    case DW_OP_bra:
        return branch(machine, opcode == DW_OP_skip || pop(machine) != 0);
    case DW_OP_nop:
        return;
    default:
        return run_binary(machine, opcode);
    }
}

int expression_evaluate(struct cursor expression, const struct expression_inputs *inputs,
                        const uint64_t *initial, uint64_t *result)
{
    struct machine machine = {.whole = expression, .code = expression, .inputs = inputs};

    if (initial)
        push(&machine, *initial);

    for (int step = 0; machine.code.left > 0; step++) {
        if (step == STEP_LIMIT)
            return -EBADMSG;

        run_operation(&machine, cursor_u8(&machine.code));
        if (machine.lacks_input)
            return -ENODATA;
    }

    *result = pop(&machine);
    return machine.code.failed ? -EBADMSG : 0;
}
