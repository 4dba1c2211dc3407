/* Allocates where a profiler may deadlock or crash. It runs the case that its argument names. */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "cases.h"

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): what is held is never freed. */

#define THREAD_COUNT 4
#define FORK_COUNT 100
#define STACK_SIZE (64 << 10)

static atomic_bool is_over;
static atomic_int signal_count;
static pthread_mutex_t fork_lock = PTHREAD_MUTEX_INITIALIZER;

/* Unlike malloc, these two are safe in any handler. */
static NAMED void map_in_handler(int number)
{
    int saved_errno = errno;

    (void)number;
    munmap(keep(mmap(NULL, MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)), MIB);
    signal_count++;
    errno = saved_errno;
}

static NAMED void *churn(void *unused)
{
    pthread_attr_t attributes;

    for (size_t i = 0; !is_over; i++) {
        /* This allocates while it has the thread's lock. */
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_destroy(&attributes);

        pthread_mutex_lock(&fork_lock);
        void *block = keep(malloc(i % 5000 + 1));
        pthread_mutex_unlock(&fork_lock);

        errno = EDOM;
        free(keep(realloc(block, i % 7000 + 1)));
        REQUIRE(errno == EDOM);
    }
    return unused;
}

static void lock(void)
{
    pthread_mutex_lock(&fork_lock);
}

static void unlock(void)
{
    free(keep(malloc(MIB)));
    pthread_mutex_unlock(&fork_lock);
}

static NAMED void hold_throughout(void)
{
    keep(malloc(8 * MIB));
}

static void storm(void)
{
    pthread_t threads[THREAD_COUNT];
    int status;

    hold_throughout();
    pthread_atfork(lock, unlock, unlock);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = map_in_handler, .sa_flags = SA_RESTART},
              NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
    for (int i = 0; i < THREAD_COUNT; i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);

    for (int i = 0; i < FORK_COUNT || signal_count < FORK_COUNT; i++) {
        pid_t child = fork();

        if (child == 0) {
            free(keep(malloc(MIB)));
            _exit(0);
        }
        REQUIRE(waitpid(child, &status, 0) == child && status == 0);
    }

    is_over = 1;
    for (int i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static NAMED void hold_in_handler(int number)
{
    (void)number;
    keep(malloc(2 * MIB)); /* NOLINT: the signal is raised where this is safe. */
}

static NAMED void raise_signal(void)
{
    raise(SIGUSR1);
}

static NAMED void hold_in_fiber(void)
{
    keep(malloc(3 * MIB));
}

static void other_stacks(void)
{
    static ucontext_t fiber, caller;

    sigaltstack(&(stack_t){keep(malloc(STACK_SIZE)), 0, STACK_SIZE}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hold_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    raise_signal();

    getcontext(&fiber);
    fiber.uc_stack = (stack_t){keep(malloc(STACK_SIZE)), 0, STACK_SIZE};
    fiber.uc_link = &caller;
    makecontext(&fiber, hold_in_fiber, 0);
    swapcontext(&caller, &fiber);
}

#define ALLOW(name) \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

/* The first are those that the manual says the shim needs. The rest are the program's own. */
static void sandboxed(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(rt_sigprocmask),
        ALLOW(mmap),
        ALLOW(madvise),
        ALLOW(futex),
        ALLOW(getpid),
        ALLOW(gettid),
        ALLOW(clock_gettime),
        ALLOW(prctl),
        ALLOW(clone),
        ALLOW(wait4),
        ALLOW(set_robust_list),
        ALLOW(brk),
        ALLOW(munmap),
        ALLOW(getrandom),
        ALLOW(sigaltstack),
        ALLOW(rt_sigaction),
        ALLOW(rt_sigreturn),
        ALLOW(tgkill),
        ALLOW(exit_group),
        ALLOW(read),
        ALLOW(write),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };

    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules}) == 0);
    other_stacks();

    int status;
    if (fork() == 0)
        _exit(0);
    REQUIRE(wait(&status) > 0 && status == 0);
    pause_for_test();
}

int main(int count, char **arguments)
{
    REQUIRE(count == 2);
    if (strcmp(arguments[1], "storm") == 0)
        storm();
    else if (strcmp(arguments[1], "sandboxed") == 0)
        sandboxed();
    else
        other_stacks();
    return 0;
}

/* NOLINTEND(clang-analyzer-unix.Malloc) */
