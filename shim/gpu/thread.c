#include "shim/gpu/thread.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/clock.h"

/* A key, since the loader ends the process if it has no memory for a thread-local variable. */
static pthread_key_t key;
static bool has_key;

static void destroy_thread(void *thread)
{
    memory_unmap(thread, sizeof(struct thread));
}

static void create_key(void)
{
    has_key = pthread_key_create(&key, destroy_thread) == 0;
}

bool threads_init(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, create_key);
    return has_key;
}

struct thread *thread_own(void)
{
    struct thread *thread = pthread_getspecific(key);
    if (thread)
        return thread;

    thread = memory_map(sizeof(*thread));
    if (!thread)
        return NULL;

    thread->native.stack = &thread->stack;
    thread->native.memo = &thread->native_memo;
    thread->python.memo = &thread->python_memo;
    if (pthread_setspecific(key, thread) == 0)
        return thread;

    destroy_thread(thread);
    return NULL;
}

void thread_identify(struct thread *thread, uint64_t now)
{
    if (thread->id && now < thread->named_at + SECOND)
        return;

    thread->id = (uint32_t)syscall(SYS_gettid);
    thread->named_at = now;
    prctl(PR_GET_NAME, thread->name);
}
