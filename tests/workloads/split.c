/* split SECONDS: spends three quarters of the time under heavy and one under light. */
#include "spin.h"

FRAME static void spin(double seconds)
{
    burn(seconds);
}

FRAME static void heavy(double seconds)
{
    spin(seconds);
}

FRAME static void light(double seconds)
{
    spin(seconds);
}

int main(int count, char **arguments)
{
    double seconds = number_argument(count, arguments, 1, 1);

    /* Rounds vary in length, so that they cannot fall into step with the sampler. */
    for (unsigned round = 0; seconds > 0; round++) {
        double quarter = 0.005 + 0.0007 * (round % 7);

        heavy(3 * quarter);
        light(quarter);
        seconds -= 4 * quarter;
    }
    return 0;
}
