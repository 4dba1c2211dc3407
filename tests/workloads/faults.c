/* faults PAGES: takes that many page faults in `light`, and three times as many in `heavy`. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "spin.h"

#define PAGE 4096L
#define BATCH 1000

FRAME static void touch(long pages)
{
    char *memory =
        mmap(NULL, pages * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    madvise(memory, pages * PAGE, MADV_NOHUGEPAGE);
    for (long i = 0; i < pages; i++)
        ((volatile char *)memory)[i * PAGE] = 1;
    munmap(memory, pages * PAGE);
}

FRAME static void light(long pages)
{
    touch(pages);
}

FRAME static void heavy(long pages)
{
    touch(3 * pages);
}

int main(int count, char **arguments)
{
    struct rusage usage;

    for (long left = (long)number_argument(count, arguments, 1, BATCH); left > 0; left -= BATCH) {
        long pages = left < BATCH ? left : BATCH;

        light(pages);
        heavy(pages);
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("faults %ld\n", usage.ru_minflt + usage.ru_majflt);
    return 0;
}
