/* shapes SECONDS SHAPE: main > a > b > spin, with something awkward in between or around it. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

static double seconds;
static char other_stack[1 << 16];

FRAME static void spin(void)
{
    burn(seconds);
}

FRAME __attribute__((noreturn)) static void spin_and_exit(void)
{
    burn(seconds);
    _exit(0);
}

/* Its return address is the first byte of whatever follows. */
FRAME static void noreturn(void)
{
    spin_and_exit();
}

FRAME static void neighbour(void)
{
    spin();
}

FRAME static void handler(int signal)
{
    (void)signal;
    spin();
}

FRAME static void trap(void)
{
    __asm__ volatile("int3; nop");
}

FRAME static void signalled(void)
{
    sigaction(SIGTRAP, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    trap();
}

FRAME static void altstack(void)
{
    sigaltstack(&(stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)}, NULL);
    signalled();
}

FRAME static void realigned(void)
{
    __attribute__((aligned(256))) char aligned[256];
    char *sized = alloca((size_t)seconds + 100);

    __asm__ volatile("" : : "r"(aligned), "r"(sized) : "memory");
    spin();
}

/* Larger than the stack that a sample can carry, and mostly never touched. */
FRAME static void huge(void)
{
    char untouched[1 << 20];

    __asm__ volatile("" : : "r"(untouched) : "memory");
    spin();
}

FRAME static void litter(int depth)
{
    if (depth > 0)
        litter(depth - 1);
}

FRAME static void large_frame(void)
{
    char untouched[20000];

    __asm__ volatile("" : : "r"(untouched) : "memory");
    spin_and_exit();
}

/* A large frame, over a stack that is full of old return addresses. */
FRAME static void littered(void)
{
    litter(3000);
    large_frame();
}

/* musl has no contexts. */
FRAME static void coroutine(void)
{
#ifdef __GLIBC__
    ucontext_t caller;
    ucontext_t callee;

    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = other_stack, .ss_size = sizeof(other_stack)};
    callee.uc_link = &caller;
    makecontext(&callee, neighbour, 0);
    swapcontext(&caller, &callee);
#endif
}

FRAME static void vforks(void)
{
    while (thread_seconds() < seconds) {
        /* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is what is being tested. */
        pid_t child = vfork();

        if (child == 0)
            _exit(0);
        waitpid(child, NULL, 0);
    }
}

FRAME static void *thread_main(void *unused)
{
    spin();
    return unused;
}

/* The process lives on without its main thread. */
FRAME static void orphan(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, thread_main, NULL);
    pthread_exit(NULL);
}

FRAME static void threads(void)
{
    seconds /= 100;
    for (int i = 0; i < 100; i++) {
        pthread_t thread;

        pthread_create(&thread, NULL, thread_main, NULL);
        pthread_join(thread, NULL);
    }
}

FRAME static void forks(void)
{
    seconds /= 50;
    for (int i = 0; i < 50; i++) {
        if (fork() == 0)
            spin_and_exit();
        wait(NULL);
    }
}

FRAME static void b(void (*shape)(void))
{
    shape();
}

FRAME static void a(void (*shape)(void))
{
    b(shape);
}

#define SHAPE(name) \
    if (strcmp(arguments[2], #name) == 0) \
    a(name)

int main(int count, char **arguments)
{
    seconds = number_argument(count, arguments, 1, 1);
    SHAPE(noreturn);
    SHAPE(neighbour);
    SHAPE(signalled);
    SHAPE(altstack);
    SHAPE(realigned);
    SHAPE(huge);
    SHAPE(littered);
    SHAPE(coroutine);
    SHAPE(vforks);
    SHAPE(orphan);
    SHAPE(threads);
    SHAPE(forks);
    return 0;
}
