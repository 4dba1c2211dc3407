/* Built twice, with its call at the same offset but a frame of another size. */
#include "tests/gpu/double/double.h"

#ifndef NAME
#define NAME plugin_a
#define ROOM 24
#endif

void NAME(uint64_t duration);

void NAME(uint64_t duration)
{
    volatile char room[ROOM];

    room[0] = 0;
    cuLaunchKernel("plugged", duration, 0);
    room[1] = room[0];
}
