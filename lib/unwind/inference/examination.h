/*
 * Finds the rule for a frame in generated code. The frame pointer is trusted only where the stack
 * or the instructions show that it is this frame's own. Code that keeps none leaves a caller's in
 * place, and a step by that looks right while it passes over frames.
 */
#pragma once

#include "lib/unwind/inference/attempt.h"

/*
 * Gives a rule, and has `location->generated` remember it. Returns UNWIND_NEED_RULE if that takes
 * a copy of the code around the frame, and one may still be asked for.
 */
enum unwind_status examination_find_rule(struct attempt attempt,
                                         const struct code_location *location,
                                         struct unwind_rule *rule);
