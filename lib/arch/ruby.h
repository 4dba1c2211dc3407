/* Includes what Ruby's walker and reader need to know of the target architecture. */
#pragma once

#include "lib/arch/arch.h"

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "lib/arch/x86_64/ruby.h"
#endif
