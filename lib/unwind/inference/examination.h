/*
 * Finds the unwind rule for a frame in generated (JIT) code. It trusts the frame pointer only if
 * the stack or the instructions show that this frame set it. Code without a frame pointer leaves
 * its caller's in the register, and following that looks valid but skips frames.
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
