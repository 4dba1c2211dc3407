/*
 * Includes the headers of the target architecture, as ARCH in the Makefile selects its sources.
 * Only an architecture's own directory may name a register. Compiled for BPF and for the host.
 */
#pragma once

#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#include "lib/arch/x86_64/machine.h"
#include "lib/arch/x86_64/platform.h"
#ifdef __bpf__
#include "lib/arch/x86_64/bpf.h"
#endif
#else
#error "smolder has not been ported to this architecture"
#endif
