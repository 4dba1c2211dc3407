/* A library: run > a static function named by SPIN, which directly follows a cold export. */
#include "spin.h"

#ifndef SPIN
#define SPIN spin
#endif

int cold_export(void);
void run(double seconds);

FRAME int cold_export(void)
{
    return 1;
}

FRAME static void SPIN(double seconds)
{
#ifdef PADDING
    char padding[PADDING];

    __asm__ volatile("" : : "r"(padding) : "memory");
#endif
    burn(seconds);
}

FRAME void run(double seconds)
{
    SPIN(seconds);
}
