/* Serves a hundred requests, of which number 42 sleeps for 50 ms. */
#include <unistd.h>

void fetch(void);
void serve(int id);

static volatile unsigned sum;

__attribute__((noinline)) void fetch(void)
{
    usleep(50000);
}

__attribute__((noinline)) void serve(int id)
{
    for (unsigned i = 0; i < 100000; i++)
        sum += i;
    if (id == 42)
        fetch();
}

int main(void)
{
    for (int id = 0; id < 100; id++)
        serve(id);
    return 0;
}
