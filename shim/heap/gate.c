#include "shim/heap/gate.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "shim/common/memory.h"
#include "shim/heap/tables/store.h"

#define WALKER_PATIENCE_MILLISECONDS 1000

/* A zeroed one is that of a process which has no buffer of its own yet. */
struct gate {
    pthread_mutex_t lock;
    pid_t owner;
    _Atomic uint64_t busy_walkers;
};

THREAD_LOCAL unsigned gate_muted;
static THREAD_LOCAL bool is_at_work;
static struct gate *_Atomic gate;
static _Atomic bool has_failed;

static bool create_gate(void)
{
    struct gate *fresh = memory_map(sizeof(*fresh));
    struct gate *none = NULL;

    has_failed = !fresh || madvise(fresh, sizeof(*fresh), MADV_WIPEONFORK);
    if (fresh && (has_failed || !atomic_compare_exchange_strong(&gate, &none, fresh)))
        memory_unmap(fresh, sizeof(*fresh));
    return gate;
}

/* Those that a fault or a seccomp filter raises must get through, or they are fatal. */
static void block_signals(sigset_t *saved)
{
    static const int raised[] = {SIGSEGV, SIGBUS, SIGSYS, SIGTRAP, SIGILL, SIGFPE};
    sigset_t others;

    sigfillset(&others);
    for (size_t i = 0; i < ARRAY_SIZE(raised); i++)
        sigdelset(&others, raised[i]);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &others, saved, _NSIG / 8);
}

bool gate_begin(struct interlude *interlude)
{
    if (is_at_work || has_failed)
        return false;

    interlude->saved_errno = errno;
    block_signals(&interlude->signals);
    is_at_work = true;
    if (gate || create_gate())
        return true;

    gate_end(interlude);
    return false;
}

void gate_end(const struct interlude *interlude)
{
    is_at_work = false;
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &interlude->signals, NULL, _NSIG / 8);
    errno = interlude->saved_errno;
}

bool gate_enter(void)
{
    pthread_mutex_lock(&gate->lock);
    if (!gate->owner) {
        gate->owner = getpid();
        store_open();
    }
    if (store)
        return true;

    has_failed = true;
    gate_leave();
    return false;
}

void gate_leave(void)
{
    pthread_mutex_unlock(&gate->lock);
}

bool gate_is_owner(void)
{
    return gate && gate->owner == getpid();
}

/* For a millisecond, by a call that the lock needs anyway. */
static void nap(void)
{
    syscall(SYS_futex, &(uint32_t){0}, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){0, 1000000});
}

unsigned gate_claim_walker(void)
{
    for (;;) {
        uint64_t idle = ~gate->busy_walkers;
        uint64_t lowest = idle & -idle;

        if (!idle)
            nap();
        else if (!(atomic_fetch_or(&gate->busy_walkers, lowest) & lowest))
            return (unsigned)__builtin_ctzll(lowest);
    }
}

void gate_release_walker(unsigned number)
{
    gate->busy_walkers &= ~(1ULL << number);
}

void gate_await_walkers(void)
{
    uint64_t busy = gate && !is_at_work ? gate->busy_walkers : 0;
    int saved_errno = errno;

    for (int i = 0; busy && i < WALKER_PATIENCE_MILLISECONDS; i++) {
        nap();
        busy &= gate->busy_walkers;
    }
    errno = saved_errno;
}
