/* Compiles HotSpot's stepper for BPF. */
#pragma once

#include "bpf/runtime/stepping.h"
#include "lib/runtime/hotspot/step.h"

DEFINE_STEPPER(hotspot)
