/*
 * openmp MODE SECONDS: runs short parallel regions of two threads, until workers have worked for so
 * long. Each region begins under a function from_X and does its work in work_X, so every sample
 * shows where it belongs. It prints the CPU time that workers have spent in each work_X.
 */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

/* Some tens of microseconds, which is far less than the time between samples. */
#define UNIT 50000
#define EARLY_SECONDS 0.4

#define WORKS(X) \
    X(even) \
    X(leader) \
    X(worker) \
    X(own) \
    X(small) \
    X(large) \
    X(first) X(second) X(nested) X(task) X(other_task) X(deep) X(child) X(usual) X(rare) X(warming)

#define DEFINE_WORK(name) \
    static _Atomic unsigned long name##_time; \
    void work_##name(int units); \
    FRAME void work_##name(int units) \
    { \
        double start = thread_seconds(); \
        (is_early ? spin_early : spin)(units); \
        unsigned long time = is_leader ? 0 : (unsigned long)((thread_seconds() - start) * 1e9); \
        name##_time += is_early ? 0 : time; \
        worked += time; \
    }
#define PRINT_WORK(name) \
    if (name##_time) \
        printf(#name " %f\n", (double)name##_time / 1e9);

/* openmp_lines.py calls these, and the work_X functions. */
void shared_kernel(void (*work)(int), int leader_units, int worker_units);
void run(void (*step)(void), double seconds);
void print_times(void);

static __thread int is_leader;
static _Atomic unsigned long worked;
static double thread_share;
static _Atomic int is_early;

static FRAME void spin(int units)
{
    for (int i = 0; i < units * UNIT; i++)
        __asm__ volatile("");
}

/* While the profiler may still be learning of the process. That time is not printed. */
static FRAME void spin_early(int units)
{
    spin(units);
}

WORKS(DEFINE_WORK)

FRAME void shared_kernel(void (*work)(int), int leader_units, int worker_units)
{
#pragma omp parallel num_threads(2)
    work(omp_get_thread_num() == 0 ? leader_units : worker_units);
}

static FRAME void from_even(void)
{
    shared_kernel(work_even, 2, 2);
}

static FRAME void from_leader(void)
{
    shared_kernel(work_leader, 6, 1);
}

static FRAME void from_worker(void)
{
    shared_kernel(work_worker, 0, 6);
}

static FRAME void from_own(void)
{
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++)
        work_own(2);
}

static FRAME void serial(void)
{
    spin(3);
}

static FRAME void lines(void)
{
    from_even();
    from_leader();
    from_worker();
    from_own();
    serial();
}

/* One call site reaches both of these, and neither overwrites the other's return addresses. */
static FRAME void from_small(void)
{
#pragma omp parallel num_threads(2)
    work_small(3);
}

static FRAME void from_large(void)
{
    char unwritten[12000];

    __asm__ volatile("" : : "r"(unwritten) : "memory");
#pragma omp parallel num_threads(2)
    work_large(3);
}

static FRAME void indirect(void)
{
    static void (*const volatile functions[])(void) = {from_small, from_large};
    static unsigned turn;

    functions[turn++ % 2]();
}

/*
 * The same, but one is so rare that its leader is seldom sampled. The other's return addresses are
 * then the only ones on the stack that have been seen before.
 */
static FRAME void from_usual(void)
{
    shared_kernel(work_usual, 3, 3);
}

#define DEFINE_RARE(number, region) \
    static FRAME void from_rare##number(void) \
    { \
        char unwritten[1000 + 100 * (number)]; \
\
        __asm__ volatile("" : : "r"(unwritten) : "memory"); \
        region; \
    }
#define OWN_REGION _Pragma("omp parallel num_threads(2)") work_rare(3)
#define SHARED_REGION shared_kernel(work_rare, 3, 3)

DEFINE_RARE(1, OWN_REGION)
DEFINE_RARE(2, OWN_REGION)
DEFINE_RARE(3, OWN_REGION)
DEFINE_RARE(4, OWN_REGION)
DEFINE_RARE(5, SHARED_REGION)
DEFINE_RARE(6, SHARED_REGION)
DEFINE_RARE(7, SHARED_REGION)
DEFINE_RARE(8, SHARED_REGION)

static FRAME void rarely(void)
{
    static void (*const volatile functions[])(void) = {from_usual, from_rare1, from_rare2,
                                                       from_rare3, from_rare4, from_rare5,
                                                       from_rare6, from_rare7, from_rare8};
    static unsigned turn;

    turn++;
    functions[turn % 50 ? 0 : 1 + turn / 50 % 8]();
}

static FRAME void from_nested(void)
{
#pragma omp parallel num_threads(2)
    shared_kernel(work_nested, 60, 60);
}

static FRAME void run_tasks(void (*work)(int))
{
#pragma omp parallel num_threads(2)
#pragma omp single
    for (int i = 0; i < 16; i++) {
#pragma omp task
        work(4);
    }
}

static FRAME void from_task(void)
{
    run_tasks(work_task);
}

static FRAME void from_other_task(void)
{
    run_tasks(work_other_task);
}

static FRAME void tasks(void)
{
    from_task();
    from_other_task();
}

/* As with Fortran's arrays, the region begins far down the stack. */
static FRAME void from_deep(void)
{
    char array[2 << 20];

    __asm__ volatile("" : : "r"(array) : "memory");
    shared_kernel(work_deep, 3, 3);
}

static FRAME void from_first(void)
{
    shared_kernel(work_first, 20, 20);
}

static FRAME void from_second(void)
{
    shared_kernel(work_second, 20, 20);
}

static FRAME void from_child(void)
{
    shared_kernel(work_child, 3, 3);
}

/* It leaves return addresses on the stack, which later calls may not overwrite. */
static FRAME void from_warming(void)
{
    shared_kernel(work_warming, 3, 3);
}

/* Until workers have used this much more CPU time, however busy the machine is. */
static FRAME void repeat(void (*step)(void), double seconds, double end_time)
{
    unsigned long end = worked + (unsigned long)(seconds * 1e9);

    is_leader = 1;
    while (worked < end || omp_get_wtime() < end_time) {
        step();

        /* A loop of one length could fall into step with the sampling timer. */
        spin((int)(random() % 4));
    }
}

FRAME void run(void (*step)(void), double seconds)
{
    const struct {
        void (*step)(void);
        double seconds;
        double wall_seconds;
    } phases[] = {{from_warming, 0.05, 0}, {step, 0.1, EARLY_SECONDS}, {step, seconds, 0}};

    /* One call site for all, so that the last phase has no new stack. */
    for (volatile int i = 0; i < 3; i++) {
        is_early = i < 2;
        repeat(phases[i].step, phases[i].seconds, omp_get_wtime() + phases[i].wall_seconds);
    }
}

static void *run_thread(void *step)
{
    run(step, thread_share);
    return NULL;
}

static void run_teams(double seconds)
{
    pthread_t first;
    pthread_t second;

    thread_share = seconds;
    pthread_create(&first, NULL, run_thread, from_first);
    pthread_create(&second, NULL, run_thread, from_second);
    pthread_join(first, NULL);
    pthread_join(second, NULL);
}

static void *warm_up(void *unused)
{
    repeat(from_warming, 0.1, 0);
    return unused;
}

/* GNU's runtime hangs in a child if the thread that forks has begun a region. */
static void run_child(double seconds)
{
    pthread_t thread;

    pthread_create(&thread, NULL, warm_up, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0)
        run(from_child, seconds);
    else
        wait(NULL);
}

void print_times(void)
{
    WORKS(PRINT_WORK)
    fflush(stdout);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*step)(void);
    } modes[] = {{"lines", lines}, {"indirect", indirect},  {"rare", rarely},
                 {"tasks", tasks}, {"nested", from_nested}, {"deep", from_deep}};
    double seconds = number_argument(count, arguments, 2, 1);

    omp_set_max_active_levels(2);
    if (strcmp(arguments[1], "teams") == 0)
        run_teams(seconds);
    if (strcmp(arguments[1], "fork") == 0)
        run_child(seconds);
    for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
        if (strcmp(arguments[1], modes[i].name) == 0)
            run(modes[i].step, seconds);
    }
    print_times();
    return 0;
}
