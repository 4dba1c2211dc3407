/*
 * mappings COUNT PAGES: makes that many mappings of that size, every other one executable, says so,
 * and spins in the executable ones in turn.
 */
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "spin.h"

#define PAGE 4096
#define VISITED_COUNT 64

/* mov $1000000, %ecx; 1: dec %ecx; jnz 1b; ret */
static const unsigned char code[] = {0xb9, 0x40, 0x42, 0x0f, 0x00, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

int main(int count, char **arguments)
{
    size_t pairs = (size_t)number_argument(count, arguments, 1, 60000) / 2;
    size_t size = (size_t)number_argument(count, arguments, 2, 1) * PAGE;
    size_t stride = pairs / VISITED_COUNT * 2 * size;
    char *memory =
        mmap(NULL, 2 * pairs * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    for (size_t i = 0; i < pairs; i++) {
        if (mprotect(memory + 2 * i * size, size, PROT_READ | PROT_WRITE | PROT_EXEC))
            return 1;
    }
    for (size_t i = 0; i < VISITED_COUNT; i++)
        memcpy(memory + i * stride, code, sizeof(code));

    puts("ready");
    fflush(stdout);
    for (size_t i = 0;; i++)
        ((void (*)(void))(memory + i % VISITED_COUNT * stride))();
}
