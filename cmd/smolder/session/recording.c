#include "cmd/smolder/session/recording.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"

struct receiver {
    struct recording *recording;
    /* Written to when the thread is done. */
    int finished;
    int result;
};

static void *receive(void *context)
{
    struct receiver *receiver = context;
    struct recording *recording = receiver->recording;

    struct capture_slice slice;

    while ((receiver->result = capture_next(recording->capture, &slice)) > 0) {
        recording->receive(recording->context, &slice);
        profile_release(slice.profile);
        if (recording->error && *recording->error)
            capture_stop(recording->capture, clock_now());
    }

    eventfd_write(receiver->finished, 1);
    return NULL;
}

/* Waits for the pids one after another, so that any number of them takes one descriptor. */
struct pid_watch {
    const struct number_list *pids;
    size_t ended_count;
    int descriptor;
};

/* Moves to the next pid that is still there. Returns false if there is none. */
static bool watch_next(struct pid_watch *watch)
{
    cleanup_descriptor(&watch->descriptor);
    while (watch->descriptor < 0 && watch->ended_count < watch->pids->count)
        watch->descriptor =
            (int)syscall(SYS_pidfd_open, watch->pids->items[watch->ended_count++], 0);
    return watch->descriptor >= 0 || watch->pids->count == 0;
}

static enum recording_end take_signal(struct recording *recording, int signals)
{
    struct signalfd_siginfo signal = {0};

    if (read(signals, &signal, sizeof(signal)) < 0)
        signal.ssi_signo = SIGINT;
    recording->signal = (int)signal.ssi_signo;
    return signal.ssi_code == SI_KERNEL ? RECORDING_INTERRUPTED : RECORDING_SIGNALLED;
}

static enum recording_end wait_for_end(struct recording *recording, int signals, int finished,
                                       uint64_t deadline)
{
    struct pid_watch watch = {.pids = recording->pids, .descriptor = -1};
    enum recording_end end = RECORDING_TARGET_ENDED;

    while (watch_next(&watch)) {
        struct pollfd wakes[] = {
            {signals, POLLIN, 0}, {finished, POLLIN, 0}, {watch.descriptor, POLLIN, 0}};

        while (poll(wakes, ARRAY_SIZE(wakes), clock_timeout(deadline)) <= 0 &&
               clock_now() < deadline)
            continue;

        if (wakes[0].revents)
            end = take_signal(recording, signals);
        else if (clock_now() >= deadline)
            end = RECORDING_TIME_UP;
        else if (wakes[1].revents)
            end = RECORDING_COLLECTOR_GONE;
        else
            continue;
        break;
    }

    cleanup_descriptor(&watch.descriptor);
    return end;
}

enum last_slice {
    LAST_SLICE_RECEIVED,
    LAST_SLICE_GIVEN_UP,
    LAST_SLICE_STUCK,
};

/* Naming the last second can take a while. Another Ctrl-C then gives it up and keeps the rest. */
static enum last_slice wait_for_last_slice(struct recording *recording, int signals, int finished)
{
    struct pollfd wakes[] = {{finished, POLLIN, 0}, {signals, POLLIN, 0}};

    if (poll(wakes, 1, 1000) > 0)
        return LAST_SLICE_RECEIVED;

    log_status("symbolizing the last samples ");
    while (poll(&wakes[1], 1, 0) > 0)
        take_signal(recording, signals);
    while (poll(wakes, ARRAY_SIZE(wakes), 100) <= 0) {
        if (capture_is_stuck(recording->capture))
            return LAST_SLICE_STUCK;
    }
    return wakes[0].revents ? LAST_SLICE_RECEIVED : LAST_SLICE_GIVEN_UP;
}

void recording_run(struct recording *recording)
{
    AUTO_CLOSE int signals = signalfd(-1, &recording->signals, SFD_CLOEXEC);
    AUTO_CLOSE int finished = eventfd(0, EFD_CLOEXEC);
    struct receiver receiver = {.recording = recording, .finished = finished};
    uint64_t deadline =
        recording->duration ? capture_origin(recording->capture) + recording->duration : FOREVER;
    pthread_t thread;

    capture_stop(recording->capture, deadline);
    if (pthread_create(&thread, NULL, receive, &receiver))
        abort();

    recording->end = wait_for_end(recording, signals, finished, deadline);
    capture_finish(recording->capture);
    enum last_slice last = wait_for_last_slice(recording, signals, finished);
    if (last != LAST_SLICE_RECEIVED)
        capture_abort(recording->capture);
    if (last == LAST_SLICE_STUCK)
        capture_kill(recording->capture);
    pthread_join(thread, NULL);

    if (receiver.result < 0 && last != LAST_SLICE_GIVEN_UP)
        recording->end = RECORDING_COLLECTOR_GONE;
    else if (recording->end == RECORDING_COLLECTOR_GONE && recording->error && *recording->error)
        recording->end = RECORDING_RECEIVER_FAILED;
}

void recording_unblock_signals(const struct recording *recording)
{
    while (sigtimedwait(&recording->signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &recording->signals, NULL);
}
