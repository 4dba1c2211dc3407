/* clockwork SECONDS RATE: spends the first quarter of each period of the clock in `early`. */
#include <stdint.h>

#include "spin.h"

static inline __attribute__((always_inline)) uint64_t now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

FRAME static void early(uint64_t until)
{
    while (now() < until)
        continue;
}

FRAME static void late(uint64_t until)
{
    while (now() < until)
        continue;
}

int main(int count, char **arguments)
{
    uint64_t period = (uint64_t)(1e9 / number_argument(count, arguments, 2, 997));
    uint64_t end = now() + (uint64_t)(1e9 * number_argument(count, arguments, 1, 1));

    for (uint64_t begin = now(); begin < end; begin += period) {
        early(begin + period / 4);
        late(begin + period);
    }
    return 0;
}
