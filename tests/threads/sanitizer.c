/* Linked into the programs that are built for ThreadSanitizer. */
#include <pthread.h>

#include "lib/base/clock.h"

/* GCC 12's runtime does not know this call, so it would miss that the thread has ended. */
int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *deadline)
{
    struct timespec unix_deadline = clock_to_timespec(
        clock_from_timespec(*deadline) + clock_read(CLOCK_REALTIME) - clock_read(clock));

    return pthread_timedjoin_np(thread, result, &unix_deadline);
}

const char *__tsan_default_suppressions(void);

/*
 * The sanitizer takes a descriptor's number to mean one thing in every thread, but the spawner has
 * a table of its own. It shares no memory with the other threads.
 */
const char *__tsan_default_suppressions(void)
{
    return "race:run_spawner\n";
}
