/* smolder-collector: the privileged process. A front end starts it, and it ends with that. */
#include <malloc.h>

#include "daemon/collector/front_end.h"
#include "daemon/collector/loop.h"
#include "daemon/collector/process/files/user_reader.h"
#include "lib/base/input/options.h"
#include "lib/base/log.h"
#include "lib/ipc/spawn.h"

int main(int count, char **arguments)
{
    static struct collector collector;

    if (spawn_greet(count, arguments))
        return EXIT_USAGE;
    if (strcmp(arguments[0], USER_READER_NAME) == 0)
        return user_reader_serve() ? EXIT_FAILED : EXIT_DONE;

    /* Users know the front end's name, not ours. */
    log_set_program(arguments[1]);

    /* With a heap for each worker, each would keep the memory of its largest job. */
    mallopt(M_ARENA_MAX, 1);

    map_choose_secret();

    int signals = loop_watch_signals();
    int start_error = collector_start(&collector);
    int error = front_end_announce(&collector, start_error);
    if (!start_error && !error)
        error = loop_run(&collector, signals);
    if (error && error != -EPIPE)
        log_message("the collector cannot talk to its front end: %s", strerror(-error));

    collector_stop(&collector);
    return start_error || error ? EXIT_FAILED : EXIT_DONE;
}
