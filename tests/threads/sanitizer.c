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
