#include "shim/control.h"

#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>

#include "lib/base/clock.h"
#include "shim/activity.h"
#include "shim/buffer.h"
#include "shim/calls.h"
#include "shim/cupti.h"
#include "shim/interpreter.h"
#include "shim/thread.h"

#define TICK (100 * MILLISECOND)
#define TICKS_PER_SECOND 10

/* In ticks. */
#define READER_PATIENCE 30
#define DORMANT_AFTER 30
#define RECORDS_PATIENCE 20
/* Later, so that no launch is still being written. */
#define EMPTY_AFTER (DORMANT_AFTER + 10)

#define EXIT_PATIENCE SECOND

/* Over the state and every call into CUPTI. A launching thread never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum gpu_shim_state state;
static pid_t owner;

static void set_state(enum gpu_shim_state next, int error)
{
    state = next;
    shared->error = error;
    shared->state = next;
}

static void start_recording(void)
{
    int result = calls_subscribe();
    if (result) {
        set_state(result == CUPTI_HAS_SUBSCRIBER ? GPU_SHIM_REFUSED : GPU_SHIM_FAILED, result);
        return;
    }

    result = activity_start();
    if (result) {
        activity_stop();
        calls_unsubscribe();
    }
    set_state(result ? GPU_SHIM_FAILED : GPU_SHIM_RECORDING, result);
}

/* The recording is by now another tool's, or nobody's, so it is neither stopped nor flushed. */
static void stand_down(enum gpu_shim_state next, int error)
{
    calls_unsubscribe();
    set_state(next, error);
}

static void stop_recording(enum gpu_shim_state next)
{
    if (!activity_is_still_ours(calls_sure_launches())) {
        stand_down(GPU_SHIM_DISPLACED, 0);
        return;
    }

    activity_stop();
    calls_unsubscribe();
    set_state(next, 0);
}

static void tend_recording(bool is_wanted)
{
    if (calls_fatal_error()) {
        stand_down(GPU_SHIM_FAILED, calls_fatal_error());
    } else if (activity_is_taken(calls_sure_launches(), RECORDS_PATIENCE)) {
        stand_down(GPU_SHIM_DISPLACED, 0);
    } else if (is_wanted) {
        cupti_publish_devices();
        activity_flush();
    } else {
        stop_recording(GPU_SHIM_DORMANT);
    }
}

static void *run(void *unused)
{
    unsigned lonely_ticks = 0;

    for (uint64_t tick = 0;; tick++) {
        struct timespec pause = clock_to_timespec(TICK);

        /* Collectors hear of this through a tracepoint, whatever container we are in. */
        prctl(PR_SET_NAME, GPU_NAME);
        nanosleep(&pause, NULL);

        bool has_reader = buffer_watch_readers(READER_PATIENCE);
        lonely_ticks = has_reader ? 0 : lonely_ticks + 1;
        if (has_reader && tick % TICKS_PER_SECOND == 0)
            interpreter_seek();

        pthread_mutex_lock(&lock);
        if (state == GPU_SHIM_RECORDING)
            tend_recording(lonely_ticks < DORMANT_AFTER);
        else if (state == GPU_SHIM_DORMANT && has_reader)
            start_recording();
        else if (lonely_ticks == EMPTY_AFTER)
            buffer_empty();
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

/* The program's signals are not for this thread. */
static int start_thread(void)
{
    sigset_t all;
    sigset_t saved;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);

    if (!error)
        pthread_detach(thread);
    return -error;
}

/* A forked child inherits this handler, and would hang in a flush. */
static void finish(void)
{
    struct timespec deadline = clock_to_timespec(clock_read(CLOCK_REALTIME) + EXIT_PATIENCE);

    if (getpid() != owner || pthread_mutex_timedlock(&lock, &deadline))
        return;

    if (state == GPU_SHIM_RECORDING)
        stop_recording(GPU_SHIM_EXITED);
    else if (state == GPU_SHIM_DORMANT)
        set_state(GPU_SHIM_EXITED, 0);
    pthread_mutex_unlock(&lock);
}

static void begin(void)
{
    if (!threads_init()) {
        set_state(GPU_SHIM_FAILED, -EAGAIN);
    } else if (cupti_load()) {
        set_state(GPU_SHIM_NO_LIBRARY, 0);
    } else {
        native_hide_library(cupti.subscribe);
        start_recording();
        /* Only now, so that it runs before any handler that CUPTI has registered. */
        atexit(finish);
    }
}

void control_start(bool is_off)
{
    if (buffer_create())
        return;

    owner = getpid();
    pthread_atfork(NULL, NULL, buffer_abandon);
    if (is_off) {
        set_state(GPU_SHIM_OFF, 0);
        return;
    }

    modules_init();
    interpreter_seek();
    pthread_mutex_lock(&lock);
    int error = start_thread();
    if (error)
        set_state(GPU_SHIM_FAILED, error);
    else
        begin();
    pthread_mutex_unlock(&lock);
}
