/* Holds 2 MiB, in a function called NAME. With AT_START it does that when it is loaded. */
#include "cases.h"

#ifndef NAME
#define NAME hold_in_plugin
#endif

void NAME(void);

#ifdef AT_START
__attribute__((constructor))
#endif
void NAME(void)
{
    keep(malloc(2 * MIB)); /* NOLINT: it is never freed. */
}
