/* Where each register lies among those that a probe's program gets. */
#pragma once

#include <stddef.h>

#include "lib/arch/arch.h"

#define REGISTER(name) offsetof(arch_registers, name)

/* Takes the name of a general register, or of a part of one. Any other gives PROBE_NO_WORD. */
uint16_t x86_register_offset(const char *name);
