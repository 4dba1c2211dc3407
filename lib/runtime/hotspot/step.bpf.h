/* Compiles the stepper for BPF. */
#pragma once

#include "bpf/runtime/stepping.h"

UNWIND_INLINE enum unwind_status hotspot_step(struct step *step)
{
    return UNWIND_NEED_RULE;
}

DEFINE_STEPPER(hotspot)
