/*
 * Finds the address where the kernel's code begins. The kernel reveals it only to a process that is
 * allowed to see kernel symbols.
 */
#pragma once

#include <stdint.h>

/* The address of _stext, or 0 if /proc/kallsyms hides it. */
uint64_t kernel_text_find(void);
