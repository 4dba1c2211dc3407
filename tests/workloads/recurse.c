/* recurse SECONDS DEPTH: spins under that many calls of descend. */
#include "spin.h"

FRAME static void spin(double seconds)
{
    burn(seconds);
}

FRAME static void descend(int depth, double seconds)
{
    if (depth > 1)
        descend(depth - 1, seconds);
    else
        spin(seconds);
}

int main(int count, char **arguments)
{
    descend((int)number_argument(count, arguments, 2, 100),
            number_argument(count, arguments, 1, 1));
    return 0;
}
