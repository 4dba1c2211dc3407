/* two_phases: main > before until it gets SIGUSR1, and then main > after for ten minutes. */
#include <signal.h>

#include "spin.h"

static volatile sig_atomic_t is_signalled;

static void note_signal(int number)
{
    is_signalled = number;
}

FRAME static void before(void)
{
    while (!is_signalled)
        burn(0.001);
}

FRAME static void after(void)
{
    burn(600);
}

int main(void)
{
    signal(SIGUSR1, note_signal);
    before();
    after();
    return 0;
}
