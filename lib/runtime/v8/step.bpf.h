/* V8's stepper, in BPF. */
#pragma once

#include "bpf/runtime/stepping.h"
#include "lib/runtime/v8/step.h"

DEFINE_STEPPER(v8)
