/* Where the kernel's code begins, which it tells only to those who may know its symbols. */
#pragma once

#include <stdint.h>

/* The address of _stext, or 0 if /proc/kallsyms hides it. */
uint64_t kernel_text_find(void);
