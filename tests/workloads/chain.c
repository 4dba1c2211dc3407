/* chain SECONDS: main > a > b > spin. Define SPIN to give the leaf another name. */
#include "spin.h"

#ifndef SPIN
#define SPIN spin
#endif

#ifndef SPIN_ATTRIBUTES
#define SPIN_ATTRIBUTES
#endif

FRAME SPIN_ATTRIBUTES static void SPIN(double seconds)
{
    burn(seconds);
}

FRAME static void b(double seconds)
{
    SPIN(seconds);
}

FRAME static void a(double seconds)
{
    b(seconds);
}

int main(int count, char **arguments)
{
    a(number_argument(count, arguments, 1, 1));
    return 0;
}
