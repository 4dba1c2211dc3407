/*
 * branches DEPTH [LEAVES]: takes a page fault at each leaf of a binary tree of calls, so no two
 * stacks are alike. With a number of leaves it stops after those, and goes slowly.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#define PAGE 4096L

static char *next_page;
static long leaves_left;

FRAME static void branch(int depth)
{
    if (depth == 0) {
        *(volatile char *)next_page = 1;
        next_page += PAGE;
        if (leaves_left > 0 && --leaves_left == 0)
            exit(0);
        if (leaves_left > 0 && leaves_left % 20 == 0)
            usleep(1000);
        return;
    }
    branch(depth - 1);
    branch(depth - 1);
}

int main(int count, char **arguments)
{
    int depth = (int)number_argument(count, arguments, 1, 10);

    leaves_left = (long)number_argument(count, arguments, 2, 0);
    next_page =
        mmap(NULL, PAGE << depth, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(next_page, PAGE << depth, MADV_NOHUGEPAGE);

    /* This gives the profiler time to learn the program's unwind rules. */
    burn(0.2);
    branch(depth);
    return 0;
}
