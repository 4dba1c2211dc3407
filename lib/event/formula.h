/* Parses and evaluates formulas over event counts, such as "100*cache-misses/cache-references". */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define FORMULA_STEP_LIMIT 32

enum formula_step_kind {
    STEP_NUMBER,
    STEP_EVENT,
    STEP_OPERATOR,
};

struct formula_step {
    enum formula_step_kind kind;
    /* An event's index, or one of + - * and /. */
    int detail;
    double number;
};

/* In postfix order. */
struct formula {
    size_t count;
    struct formula_step steps[FORMULA_STEP_LIMIT];
};

/* Returns the index of an event with this spelling, or a negative errno. */
typedef int formula_lookup(void *context, const char *spec);

/* An event's name may have '-' in it, so a minus needs spaces. Passes on the lookup's errors. */
int formula_parse(const char *text, const char *devices, formula_lookup *lookup, void *context,
                  struct formula *formula);

/* NAN if it divides by zero, or one of its values is NAN. */
double formula_evaluate(const struct formula *formula, const double *values);
