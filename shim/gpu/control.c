#include "shim/gpu/control.h"

#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/base/clock.h"
#include "shim/common/interpreter.h"
#include "shim/gpu/activity.h"
#include "shim/gpu/buffer.h"
#include "shim/gpu/calls.h"
#include "shim/gpu/cupti.h"
#include "shim/gpu/thread.h"

#define TICK (100 * MILLISECOND)
#define TICKS_PER_SECOND 10

/* In ticks. */
#define READER_PATIENCE 30
#define DORMANT_AFTER 30
#define RECORDS_PATIENCE 20
/* Later, so that no launch is still being written. */
#define EMPTY_AFTER (DORMANT_AFTER + 10)

/* The longest that one of the program's threads waits for ours. */
#define PATIENCE (3 * SECOND)

enum exit_step {
    EXIT_NOT_BEGUN,
    EXIT_BEGUN,
    EXIT_DONE,
};

/* Over the state and every call into CUPTI but its callbacks'. A launch never takes it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic enum gpu_shim_state state;
static _Atomic pid_t owner;
/* Whether we have the subscription and have turned tracing on, as a dormant shim may have. */
static bool is_tracing;
/* Whether the functions that CUPTI calls for buffers are ours, as far as we know. */
static bool has_buffers;

static _Atomic bool has_other_tool;
/* A futex, which holds an enum exit_step. */
static _Atomic uint32_t exit_step;

static void wait_for_exit_step(enum exit_step step, uint64_t patience)
{
    uint64_t deadline = clock_now() + patience;
    uint32_t seen;

    for (uint64_t now; (seen = exit_step) != step && (now = clock_now()) < deadline;) {
        struct timespec left = clock_to_timespec(deadline - now);

        syscall(SYS_futex, &exit_step, FUTEX_WAIT_PRIVATE, seen, &left);
    }
}

static void set_exit_step(enum exit_step step)
{
    exit_step = step;
    syscall(SYS_futex, &exit_step, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static void set_state(enum gpu_shim_state next, int error)
{
    state = next;
    shared->error = error;
    shared->state = next;
}

static bool is_in_service(void)
{
    return state == GPU_SHIM_RECORDING || state == GPU_SHIM_DORMANT;
}

static void set_wanted(bool is_wanted)
{
    activity_set_wanted(is_wanted);
    calls_set_wanted(is_wanted);
}

/* Neither stops nor flushes the tracing, which may be another tool's by now. */
static void let_go(enum gpu_shim_state next, int error)
{
    set_wanted(false);
    set_state(next, error);
    calls_unsubscribe();
    is_tracing = false;
}

static void lose_buffers(void)
{
    has_buffers = false;
    let_go(GPU_SHIM_DISPLACED, 0);
}

static void start_tracing(void)
{
    int result = calls_subscribe();
    if (result) {
        set_state(result == CUPTI_HAS_SUBSCRIBER ? GPU_SHIM_REFUSED : GPU_SHIM_FAILED, result);
        return;
    }
    if (has_buffers && activity_was_taken_while_stopped()) {
        lose_buffers();
        return;
    }

    result = has_buffers ? CUPTI_OK : activity_register();
    has_buffers = result == CUPTI_OK;
    if (has_buffers && (result = activity_start()))
        activity_stop();

    is_tracing = true;
    if (result)
        let_go(GPU_SHIM_FAILED, result);
    else
        set_state(GPU_SHIM_RECORDING, 0);
}

static void stop_tracing(enum gpu_shim_state next)
{
    if (is_tracing && !activity_is_still_ours(calls_sure_launches())) {
        lose_buffers();
        return;
    }

    if (is_tracing)
        activity_stop();
    let_go(next, 0);
}

/* A CUPTI that cannot restart goes on tracing, in its one session, and we discard the records. */
static void go_dormant(void)
{
    if (activity_can_restart()) {
        stop_tracing(GPU_SHIM_DORMANT);
    } else {
        set_wanted(false);
        set_state(GPU_SHIM_DORMANT, 0);
    }
}

static void wake(void)
{
    set_wanted(true);
    if (is_tracing)
        set_state(GPU_SHIM_RECORDING, 0);
    else
        start_tracing();
}

/* Nothing is disabled, since that could hang, and the process is ending anyway. */
static void end_tracing(void)
{
    if (state == GPU_SHIM_RECORDING && !activity_is_still_ours(calls_sure_launches())) {
        lose_buffers();
        return;
    }

    if (state == GPU_SHIM_RECORDING)
        activity_flush_all();
    let_go(GPU_SHIM_EXITED, 0);
}

static void tend(unsigned lonely_ticks)
{
    if (calls_fatal_error())
        let_go(GPU_SHIM_FAILED, calls_fatal_error());
    else if (has_other_tool)
        stop_tracing(GPU_SHIM_DISPLACED);
    else if (is_tracing && activity_is_taken(calls_sure_launches(), RECORDS_PATIENCE))
        lose_buffers();
    else if (state == GPU_SHIM_RECORDING && lonely_ticks < DORMANT_AFTER)
        activity_flush();
    else if (state == GPU_SHIM_RECORDING)
        go_dormant();
    else if (lonely_ticks == 0)
        wake();
}

/* This may wait for the loader's lock, whose holder may be a tool that waits for ours. */
static void look_around(uint64_t tick, bool has_reader)
{
    if (has_reader && tick % TICKS_PER_SECOND == 0)
        interpreter_seek();
    if (state == GPU_SHIM_RECORDING)
        cupti_publish_devices();
}

static void *run(void *unused)
{
    unsigned lonely_ticks = 0;

    for (uint64_t tick = 0;; tick++) {
        /* Collectors hear of this through a tracepoint, whatever container we are in. */
        prctl(PR_SET_NAME, GPU_NAME);
        wait_for_exit_step(EXIT_BEGUN, TICK);

        bool is_exiting = exit_step == EXIT_BEGUN;
        bool has_reader = buffer_watch_readers(READER_PATIENCE);
        lonely_ticks = has_reader ? 0 : lonely_ticks + 1;
        if (!is_exiting)
            look_around(tick, has_reader);

        pthread_mutex_lock(&lock);
        if (is_in_service() && is_exiting)
            end_tracing();
        else if (is_in_service())
            tend(lonely_ticks);
        if (state != GPU_SHIM_RECORDING && lonely_ticks == EMPTY_AFTER)
            buffer_empty();
        pthread_mutex_unlock(&lock);

        if (is_exiting)
            set_exit_step(EXIT_DONE);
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

/*
 * Our own thread makes the last flush, so that a CUPTI that hangs cannot keep the process from
 * ending. A forked child inherits this handler, but not that thread.
 */
static void finish(void)
{
    if (getpid() != owner || !is_in_service())
        return;

    set_exit_step(EXIT_BEGUN);
    wait_for_exit_step(EXIT_DONE, PATIENCE);
}

static void begin(void)
{
    if (!threads_init()) {
        set_state(GPU_SHIM_FAILED, -EAGAIN);
    } else if (has_other_tool) {
        set_state(GPU_SHIM_REFUSED, CUPTI_HAS_SUBSCRIBER);
    } else if (cupti_load()) {
        set_state(GPU_SHIM_NO_LIBRARY, 0);
    } else {
        native_hide_library(cupti.subscribe);
        start_tracing();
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

    interpreter_seek();
    pthread_mutex_lock(&lock);
    int error = start_thread();
    if (error)
        set_state(GPU_SHIM_FAILED, error);
    else
        begin();
    pthread_mutex_unlock(&lock);
}

void control_yield(bool takes_buffers)
{
    struct timespec deadline = clock_to_timespec(clock_read(CLOCK_REALTIME) + PATIENCE);
    bool is_first_call = !atomic_exchange(&has_other_tool, true);

    if (getpid() != owner || !(is_first_call || takes_buffers) ||
        pthread_mutex_timedlock(&lock, &deadline))
        return;

    if (is_in_service())
        stop_tracing(GPU_SHIM_DISPLACED);

    /* If kernels are still being traced, the tool's first records would go into our last buffer. */
    if (takes_buffers && has_buffers)
        activity_recall_buffers();
    has_buffers &= !takes_buffers;
    pthread_mutex_unlock(&lock);
}
