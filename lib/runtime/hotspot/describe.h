/* Describes the code of a frame that the HotSpot stepper has found. */
#pragma once

#include "lib/runtime/function.h"
#include "lib/runtime/hotspot/jvm.h"

struct step;

/* As in struct stepper_reader. */
enum unwind_status hotspot_step_late(struct step *step);
bool hotspot_describe(const struct jvm *jvm, const struct stepped_frame *frame,
                      struct runtime_function *function);
