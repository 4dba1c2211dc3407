/* Decodes a function's instructions as far as probes need: where each begins and where it jumps. */
#pragma once

#include "lib/object/object.h"
#include "lib/probe/instruction.h"

struct instructions {
    VECTOR_FIELDS(struct instruction);
};

/*
 * Decodes from `begin`, which must begin an instruction. Returns false unless the last one ends at
 * `end` and every jump among them lands on one, as may not be so where there is data between them.
 */
bool instructions_decode(const struct object *object, uint64_t begin, uint64_t end,
                         struct instructions *instructions);

/* NULL unless one begins there. */
struct instruction *instructions_find(const struct instructions *instructions, uint64_t address);

/* Clears `is_doubtful` in all that may run after the one at `address`. */
void instructions_reach(struct instructions *instructions, uint64_t address);
