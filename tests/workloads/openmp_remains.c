/*
 * openmp_remains MODE: begins regions over the intact return addresses of an earlier one.
 *
 * One call site reaches from_usual many times, and then from_rare once. That one's frame is large
 * and unwritten, so its own calls lie far below the remains. As in openmp.c, a region that begins
 * under from_X does its work in work_X.
 */
#include <omp.h>
#include <string.h>

#include "spin.h"

#define GAP 20000
/* The leader's CPU time, so that a busy machine gives the profiler as much to learn from. */
#define USUAL_SECONDS 0.4
#define RARE_SECONDS 0.05

static void (*volatile work)(void);
static volatile size_t gap = GAP;
static volatile int is_done;

static FRAME void work_usual(void)
{
    for (int i = 0; i < 200000; i++)
        __asm__ volatile("");
}

/* The leader waits where its stack seems to end, which is as if it were never sampled. */
static FRAME void work_rare(void)
{
    if (omp_get_thread_num() == 0) {
        __asm__ volatile(".cfi_remember_state; .cfi_undefined rip;"
                         "1: cmpl $0, %0; je 1b; .cfi_restore_state"
                         :
                         : "m"(is_done));
        return;
    }
    for (double end = thread_seconds() + RARE_SECONDS; thread_seconds() < end;)
        continue;
    is_done = 1;
}

#define KEEP(address) __asm__ volatile("" : : "r"(address) : "memory")
#define LEAVE_A_GAP() KEEP(__builtin_alloca(gap))

/* These regions share no local variable, so they have no argument. */
static FRAME void kernel(void)
{
#pragma omp parallel num_threads(2)
    work();
}

static FRAME void from_usual1(void)
{
    char padding[256];

    KEEP(padding);
    kernel();
}

static FRAME void from_rare1(void)
{
    LEAVE_A_GAP();
    kernel();
}

static FRAME void from_rare2(void)
{
    LEAVE_A_GAP();
#pragma omp parallel num_threads(2)
    work_rare();
}

/* These share one, which lies in the older region's frame. */
static FRAME void from_usual3(void)
{
    char padding[256];
    int shared = 0;

    KEEP(padding);
#pragma omp parallel num_threads(2)
    {
        KEEP(&shared);
        work_usual();
    }
}

static FRAME void from_rare3(void)
{
    int shared = 0;

    LEAVE_A_GAP();
#pragma omp parallel num_threads(2)
    {
        KEEP(&shared);
        work_rare();
    }
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*volatile functions[2])(void);
    } modes[] = {{"kernel", {from_usual1, from_rare1}},
                 {"region", {from_usual1, from_rare2}},
                 {"argument", {from_usual3, from_rare3}}};
    size_t mode = 0;

    while (mode < 2 && count > 1 && strcmp(arguments[1], modes[mode].name) != 0)
        mode++;

    for (double end = thread_seconds() + USUAL_SECONDS; !is_done;) {
        int is_rare = thread_seconds() > end;

        work = is_rare ? work_rare : work_usual;
        modes[mode].functions[is_rare]();
    }
    return 0;
}
