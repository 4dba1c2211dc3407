#include "lib/event/formula.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/event/pmu.h"

struct parser {
    const char *next;
    const char *devices;
    formula_lookup *lookup;
    void *context;
    struct formula *formula;
    /* Operators and open brackets that wait for their right side. */
    char waiting[FORMULA_STEP_LIMIT];
    size_t waiting_count;
};

static int add_step(struct parser *parser, struct formula_step step)
{
    if (parser->formula->count == FORMULA_STEP_LIMIT)
        return -EINVAL;
    parser->formula->steps[parser->formula->count++] = step;
    return 0;
}

static int hold(struct parser *parser, char symbol)
{
    if (parser->waiting_count == FORMULA_STEP_LIMIT)
        return -EINVAL;
    parser->waiting[parser->waiting_count++] = symbol;
    return 0;
}

static int precedence(char symbol)
{
    if (symbol == '*' || symbol == '/')
        return 2;
    return symbol == '(' ? 0 : 1;
}

/* Applies the waiting operators that bind at least as tightly as this one. */
static int release(struct parser *parser, char symbol)
{
    int error = 0;

    while (!error && parser->waiting_count > 0 &&
           precedence(parser->waiting[parser->waiting_count - 1]) >= precedence(symbol))
        error = add_step(
            parser, (struct formula_step){STEP_OPERATOR,
                                          (unsigned char)parser->waiting[--parser->waiting_count]});
    return error;
}

static char peek(struct parser *parser)
{
    parser->next += strspn(parser->next, " ");
    return *parser->next;
}

/* A slash divides, unless it follows the name of a PMU. */
static size_t event_length(const struct parser *parser)
{
    const char *text = parser->next;
    size_t length = strcspn(text, " +*/()");
    const char *closing = text[length] == '/' ? strchr(text + length + 1, '/') : NULL;

    if (closing && pmu_exists(parser->devices, text, length))
        return (size_t)(closing + 1 - text) + strcspn(closing + 1, " +-*/()");
    return length;
}

static int take_operand(struct parser *parser)
{
    for (; peek(parser) == '('; parser->next++) {
        if (hold(parser, '('))
            return -EINVAL;
    }

    if (isdigit((unsigned char)*parser->next)) {
        char *end;
        double number = strtod(parser->next, &end);
        parser->next = end;
        return add_step(parser, (struct formula_step){STEP_NUMBER, .number = number});
    }

    AUTO_FREE char *spec = memory_format("%.*s", (int)event_length(parser), parser->next);
    int index = *spec ? parser->lookup(parser->context, spec) : -EINVAL;
    parser->next += strlen(spec);
    return index < 0 ? index : add_step(parser, (struct formula_step){STEP_EVENT, index});
}

static int close_brackets(struct parser *parser)
{
    for (; peek(parser) == ')'; parser->next++) {
        if (release(parser, '+') || parser->waiting_count == 0)
            return -EINVAL;
        parser->waiting_count--;
    }
    return 0;
}

int formula_parse(const char *text, const char *devices, formula_lookup *lookup, void *context,
                  struct formula *formula)
{
    struct parser parser = {text, devices, lookup, context, formula};

    for (formula->count = 0;; parser.next++) {
        int error = take_operand(&parser);
        if (error || (error = close_brackets(&parser)))
            return error;

        char symbol = peek(&parser);
        if (!symbol)
            return release(&parser, '+') || parser.waiting_count > 0 ? -EINVAL : 0;
        if (!strchr("+-*/", symbol) || release(&parser, symbol) || hold(&parser, symbol))
            return -EINVAL;
    }
}

static double operate(int symbol, double left, double right)
{
    if (symbol == '/')
        return right == 0 ? NAN : left / right;
    if (symbol == '*')
        return left * right;
    return symbol == '+' ? left + right : left - right;
}

double formula_evaluate(const struct formula *formula, const double *values)
{
    double stack[FORMULA_STEP_LIMIT] = {0};
    size_t depth = 0;

    for (const struct formula_step *step = formula->steps; step < formula->steps + formula->count;
         step++) {
        if (step->kind != STEP_OPERATOR) {
            stack[depth++] = step->kind == STEP_EVENT ? values[step->detail] : step->number;
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = operate(step->detail, stack[depth - 1], stack[depth]);
        }
    }
    return isfinite(stack[0]) ? stack[0] : NAN;
}
