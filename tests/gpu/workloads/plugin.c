/*
 * Built twice, with its call at the same offset but a frame of another size. The kernel's name is
 * the caller's, since the double does not copy it as CUPTI does.
 */
#include "tests/gpu/double/double.h"

#ifndef NAME
#define NAME plugin_a
#define ROOM 24
#endif

void NAME(const char *kernel, uint64_t duration);

void NAME(const char *kernel, uint64_t duration)
{
    volatile char room[ROOM];

    room[0] = 0;
    cuLaunchKernel(kernel, duration, 0);
    room[1] = room[0];
}
