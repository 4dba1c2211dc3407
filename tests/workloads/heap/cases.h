/* What the heap workloads share. A function whose name starts with hold_ keeps a known amount. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MIB (1UL << 20)
#ifdef __clang__
#define NAMED __attribute__((noinline))
#else
#define NAMED __attribute__((noipa))
#endif

#define REQUIRE(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s\n", __LINE__, #condition); \
            _exit(3); \
        } \
    } while (0)

/* Keeps the compiler from removing an allocation. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    REQUIRE(block);
    return block;
}

/* Says so, and waits for a line. */
static inline void pause_for_test(void)
{
    char letter = 0;

    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    while (read(STDIN_FILENO, &letter, 1) == 1 && letter != '\n')
        continue;
}
