/* inlined SECONDS: main > outer > middle > inner, where the last two are inlined. */
#include "spin.h"

static inline __attribute__((always_inline)) void inner(void)
{
    __asm__ volatile("mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx"); /* hot line */
}

static inline __attribute__((always_inline)) void middle(void)
{
    inner(); /* calls inner */
}

FRAME static void outer(double seconds)
{
    while (thread_seconds() < seconds)
        middle(); /* calls middle */
}

int main(int count, char **arguments)
{
    outer(number_argument(count, arguments, 1, 1));
    return 0;
}
