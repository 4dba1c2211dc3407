/* Allocates known amounts. It runs the cases that its arguments name, in order. */
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cases.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what is held is never freed. */

#define BLOCK 1024
#define EACH (16 * MIB)

static char text[BLOCK];

static inline __attribute__((always_inline)) void *aligned_by_posix(void)
{
    void *block = NULL;

    REQUIRE(posix_memalign(&block, 64, BLOCK) == 0);
    return block;
}

/* Allocates twice EACH, and frees half. */
#define HOLD_BY(name, size, expression) \
    static NAMED void hold_by_##name(void) \
    { \
        for (size_t i = 0; i < EACH / (size); i++) { \
            free(keep(expression)); \
            keep(expression); \
        } \
    }

HOLD_BY(malloc, BLOCK, malloc(BLOCK))
HOLD_BY(calloc, BLOCK, calloc(4, BLOCK / 4))
HOLD_BY(realloc, BLOCK, realloc(keep(malloc(1)), BLOCK))
HOLD_BY(reallocarray, BLOCK, reallocarray(NULL, 4, BLOCK / 4))
HOLD_BY(memalign, BLOCK, memalign(64, BLOCK))
HOLD_BY(aligned_alloc, BLOCK, aligned_alloc(64, BLOCK))
HOLD_BY(posix_memalign, BLOCK, aligned_by_posix())
HOLD_BY(valloc, 8192, valloc(8192))
HOLD_BY(strdup, BLOCK, strdup(text))
HOLD_BY(strndup, BLOCK, strndup(text, BLOCK))

static void family(void)
{
    memset(text, 'x', BLOCK - 1);
    hold_by_malloc();
    hold_by_calloc();
    hold_by_realloc();
    hold_by_reallocarray();
    hold_by_memalign();
    hold_by_aligned_alloc();
    hold_by_posix_memalign();
    hold_by_valloc();
    hold_by_strdup();
    hold_by_strndup();
}

#define HOLD_SIZE(size) \
    static NAMED void hold_##size(size_t count) \
    { \
        while (count-- > 0) \
            keep(malloc(size)); \
    }

HOLD_SIZE(32)
HOLD_SIZE(2048)
HOLD_SIZE(16384)
HOLD_SIZE(65536)

/* 64 KiB of each in turn, in a cycle that divides the sampling interval or is divided by it. */
static void sizes(void)
{
    for (int i = 0; i < 1024; i++) {
        hold_32(2048);
        hold_2048(32);
        hold_16384(4);
        hold_65536(1);
    }
}

static NAMED void hold_large(void)
{
    keep(malloc(10 * MIB));
}

static NAMED void hold_more(void)
{
    keep(malloc(30 * MIB));
}

static NAMED void churn(void)
{
    for (int i = 0; i < 10; i++)
        free(keep(malloc(10 * MIB)));
}

static NAMED void hold_while_exiting(void *unused)
{
    (void)unused;
    keep(malloc(2048));
}

static NAMED void *hold_in_thread(void *key)
{
    pthread_setspecific(*(pthread_key_t *)key, key);
    return keep(malloc(2048));
}

/* None allocates as much as the sampling interval. */
static void brief_threads(void)
{
    pthread_key_t key;
    pthread_t thread;

    pthread_key_create(&key, hold_while_exiting);
    for (int i = 0; i < 4096; i++) {
        REQUIRE(pthread_create(&thread, NULL, hold_in_thread, &key) == 0);
        pthread_join(thread, NULL);
    }
}

static NAMED void hold_grown(void)
{
    char *block = NULL;

    for (size_t size = 64; size <= 8 * MIB; size += 64)
        block = keep(realloc(block, size));
}

static NAMED void hold_despite_failure(void)
{
    volatile size_t impossible = SIZE_MAX / 4;

    REQUIRE(!realloc(keep(malloc(4 * MIB)), impossible));
    REQUIRE(!malloc(impossible) && !calloc(impossible, 64) && !reallocarray(NULL, impossible, 64));
}

static NAMED void *allocate_too_much(void)
{
    return keep(malloc(4 * MIB));
}

static NAMED void hold_resized_in_place(size_t size)
{
    keep(realloc(allocate_too_much(), size));
}

static void resizing(void)
{
    hold_resized_in_place(4 * MIB - 1);
    hold_resized_in_place(3 * MIB);
    hold_grown();
    hold_despite_failure();
}

static inline __attribute__((always_inline)) char *map(void *place, size_t size, int protection,
                                                       int flags)
{
    char *memory = mmap(place, size, protection, MAP_ANONYMOUS | flags, -1, 0);

    REQUIRE(memory != MAP_FAILED);
    return memory;
}

static NAMED void hold_mapped_in_parts(void)
{
    char *memory = map(NULL, 16 * MIB, PROT_WRITE, MAP_PRIVATE);

    munmap(memory, MIB);
    munmap(memory + 14 * MIB, 2 * MIB);
    munmap(memory + 4 * MIB, 4 * MIB);
    map(memory + 8 * MIB, MIB, PROT_NONE, MAP_PRIVATE | MAP_FIXED);
}

static NAMED void hold_remapped(void)
{
    REQUIRE(mremap(map(NULL, 4096, PROT_WRITE, MAP_PRIVATE), 4096, 32 * MIB, MREMAP_MAYMOVE) !=
            MAP_FAILED);
}

static NAMED void hold_shared(void)
{
    map(NULL, 4 * MIB, PROT_WRITE, MAP_SHARED);
}

static NAMED void map_nothing_that_counts(void)
{
    int file = open("/proc/self/exe", O_RDONLY);

    map(NULL, 64 * MIB, PROT_NONE, MAP_PRIVATE);
    REQUIRE(mmap(NULL, 64 * MIB, PROT_WRITE, MAP_PRIVATE, file, 0) != MAP_FAILED);
    munmap(map(NULL, 64 * MIB, PROT_WRITE, MAP_PRIVATE), 64 * MIB);
}

static void mappings(void)
{
    hold_mapped_in_parts();
    hold_remapped();
    hold_shared();
    map_nothing_that_counts();
}

static NAMED void left(unsigned bits, int depth);
static NAMED void right(unsigned bits, int depth);

static inline __attribute__((always_inline)) void descend(unsigned bits, int depth)
{
    if (depth == 0)
        free(keep(malloc(MIB)));
    else
        (bits & 1 ? left : right)(bits >> 1, depth - 1);
}

static void left(unsigned bits, int depth)
{
    descend(bits, depth);
}

static void right(unsigned bits, int depth)
{
    descend(bits, depth);
}

/* Their stacks fill the shim's buffer several times. */
static void many_stacks(void)
{
    for (unsigned bits = 0; bits < 16384; bits++)
        left(bits, 100);
}

static NAMED void call_plugin(const char *variable, const char *name, int unloads)
{
    void *library = keep(dlopen(getenv(variable), RTLD_NOW));

    ((void (*)(void))keep(dlsym(library, name)))();
    if (unloads)
        dlclose(library);
}

static void plugins(void)
{
    call_plugin("FIRST", "hold_in_first", 1);
    call_plugin("SECOND", "hold_in_second", 0);
}

/* The child goes on with the other cases. */
static void wait_for(pid_t child)
{
    int status;

    if (child) {
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
        exit(0);
    }
}

static void fork_child(void)
{
    wait_for(fork());
}

static void clone_child(void)
{
    wait_for((pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
}

static void daemonize(void)
{
    if (fork())
        _exit(0);
}

static void crash(void)
{
    raise(SIGSEGV);
}

static void *pause_alone(void *first)
{
    pthread_join(*(pthread_t *)first, NULL);
    pause_for_test();
    return NULL;
}

static void leave_to_thread(void)
{
    static pthread_t first, second;

    first = pthread_self();
    REQUIRE(pthread_create(&second, NULL, pause_alone, &first) == 0);
    pthread_exit(NULL);
}

static void exit_quickly(void)
{
    quick_exit(0);
}

static void fail(void)
{
    exit(1);
}

static void run_cat(void)
{
    execlp("sh", "sh", "-c", "echo ready; exec cat", NULL);
}

#define CASE(function) \
    { \
#function, function \
    }

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {CASE(family),    CASE(sizes),       CASE(hold_large),         CASE(hold_more),
                 CASE(churn),     CASE(resizing),    CASE(brief_threads),      CASE(mappings),
                 CASE(plugins),   CASE(many_stacks), CASE(fork_child),         CASE(clone_child),
                 CASE(daemonize), CASE(crash),       CASE(leave_to_thread),    CASE(exit_quickly),
                 CASE(fail),      CASE(run_cat),     {"pause", pause_for_test}};

    for (int i = 1; i < count; i++) {
        for (size_t j = 0; j < sizeof(cases) / sizeof(*cases); j++) {
            if (strcmp(arguments[i], cases[j].name) == 0)
                cases[j].run();
        }
    }
    return 0;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
