/* The registers and frames of PHP's x86-64 code. */
#pragma once

#include "lib/arch/x86_64/machine.h"

/* It holds the current instruction, in a loop that gcc has compiled. */
#define PHP_INSTRUCTION_REGISTER ARCH_R15

/* A trace of the JIT's pushes this much when it leaves by a side exit. */
#define PHP_TRACE_EXIT_SIZE 256
