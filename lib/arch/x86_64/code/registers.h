/* Finds a register's offset in the saved registers that a probe's BPF program receives. */
#pragma once

#include <stddef.h>

#include "lib/arch/arch.h"

#define REGISTER(name) offsetof(arch_registers, name)

/* Takes the name of a general register, or of a part of one. Any other gives PROBE_NO_WORD. */
uint16_t x86_register_offset(const char *name);
