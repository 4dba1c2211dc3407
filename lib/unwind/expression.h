/* Evaluates the DWARF expressions that call frame information may hold. */
#pragma once

#include "lib/base/cursor.h"

/* Each returns whether it could give the value. */
struct expression_inputs {
    bool (*get_register)(void *context, uint64_t number, uint64_t *value);
    bool (*read)(void *context, uint64_t address, uint64_t *value);
    void *context;
};

/*
 * `initial`, unless NULL, starts on the stack. Returns 0, -ENODATA if an input was missing, or
 * -EBADMSG.
 */
int expression_evaluate(struct cursor expression, const struct expression_inputs *inputs,
                        const uint64_t *initial, uint64_t *result);
