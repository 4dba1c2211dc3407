/*
 * CPython 3.11's GIL with no interpreter around it, for a C library that has no build of CPython to
 * test with. Clients want the GIL often while one thread hogs it, and another thread waits for an
 * ordinary condition variable.
 */
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "../spin.h"

struct state {
    char unread[152];
    pthread_t thread;
};

/* These are what smolder recognises CPython by. */
const unsigned long Py_Version = 0x030b02f0;
char PyCode_Type[408] = {1};
struct {
    char unread[368];
    struct state *holder;
    int is_locked;
    unsigned long switch_count;
    pthread_cond_t released;
    pthread_mutex_t mutex;
    pthread_cond_t switched;
    pthread_mutex_t switch_mutex;
} _PyRuntime = {{1}};

static void take_gil(struct state *state)
{
    pthread_mutex_lock(&_PyRuntime.mutex);
    while (_PyRuntime.is_locked) {
        struct timespec deadline;

        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += deadline.tv_nsec >= 995000000;
        deadline.tv_nsec = (deadline.tv_nsec + 5000000) % 1000000000;
        pthread_cond_timedwait(&_PyRuntime.released, &_PyRuntime.mutex, &deadline);
    }
    _PyRuntime.holder = state;
    _PyRuntime.is_locked = 1;
    pthread_mutex_unlock(&_PyRuntime.mutex);
}

static void drop_gil(void)
{
    pthread_mutex_lock(&_PyRuntime.mutex);
    _PyRuntime.is_locked = 0;
    pthread_cond_signal(&_PyRuntime.released);
    pthread_mutex_unlock(&_PyRuntime.mutex);
}

FRAME static void compute(void)
{
    for (volatile int i = 0; i < 20000000; i++)
        continue;
}

FRAME static void use_gil(int computes)
{
    struct state state = {.thread = pthread_self()};

    /* In an idle state, the pointer to the innermost call points into the state itself. */
    *(struct state **)(state.unread + 56) = &state;
    for (;;) {
        take_gil(&state);
        if (computes)
            compute();
        drop_gil();
        usleep(1000);
    }
}

static void *serve(void *unused)
{
    use_gil(0);
    return unused;
}

static void *wait_for_an_ordinary_lock(void *unused)
{
    static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

    pthread_mutex_lock(&mutex);
    for (;;) {
        struct timespec deadline = {time(NULL) + 1};

        pthread_cond_timedwait(&never, &mutex, &deadline);
    }
    return unused;
}

void _PyEval_EvalFrameDefault(void);

FRAME void _PyEval_EvalFrameDefault(void)
{
}

int main(void)
{
    pthread_t thread;

    for (int i = 0; i < 4; i++)
        pthread_create(&thread, NULL, i ? serve : wait_for_an_ordinary_lock, NULL);
    puts("ready");
    fflush(stdout);
    use_gil(1);
}
