/*
 * smolder-inspector: the only process that parses ELF, DWARF and a runtime's functions. It runs in
 * a sandbox, has one thread, and may die at any moment at no cost but time.
 */
#include <malloc.h>
#include <signal.h>

#include "daemon/inspector/decoding.h"
#include "daemon/inspector/describing.h"
#include "daemon/inspector/locating.h"
#include "daemon/inspector/naming.h"
#include "daemon/inspector/stepping.h"
#include "daemon/inspector/suspended.h"
#include "daemon/inspector/unwinding.h"
#include "lib/base/clock.h"
#include "lib/base/input/options.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/ipc/sandbox.h"
#include "lib/ipc/spawn.h"

/* From the first job that needs memory until that is given back, and then between sweeps. */
#define TRIM_DELAY (2 * SECOND)
#define SWEEP_INTERVAL (5 * SECOND)

/* Beside a JIT the unwinder has a job most seconds, and would fault its memory in for each. */
#define UNWINDER_TRIM_DELAY (10 * SECOND)

static int release_files(struct cache *cache, struct cursor handles)
{
    while (handles.left > 0) {
        struct cached_file *file = cache_find(cache, cursor_u32(&handles));

        if (file)
            cache_drop(cache, file);
    }
    return 0;
}

static int do_job(bool is_namer, struct cache *cache, struct message *job)
{
    if (job->type == INSPECTOR_RELEASE)
        return release_files(cache, message_cursor(job));
    if (job->type == INSPECTOR_DECODE)
        return decoding_serve(SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_DESCRIBE_CODE)
        return stepping_describe(cache, SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_READ_TASKS)
        return suspended_serve(cache, SPAWN_SOCKET, job);
    if (!is_namer)
        return unwinding_serve(cache, SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_DESCRIBE)
        return describing_serve(SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_LIST_NEEDS)
        return describing_list_needs(SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_LOCATE)
        return locating_serve(SPAWN_SOCKET, job);
    if (job->type == INSPECTOR_DEMANGLE)
        return naming_demangle(SPAWN_SOCKET, job);
    return job->type == INSPECTOR_NAME ? naming_serve(cache, SPAWN_SOCKET, job) : -EBADMSG;
}

static int serve(bool is_namer, size_t memory_limit)
{
    static struct cache cache;
    uint64_t next_sweep = FOREVER;
    bool is_trimmed = true;

    if (is_namer)
        naming_init(&cache, memory_limit);
    else
        unwinding_init(&cache);

    for (;;) {
        AUTO_MESSAGE struct message job = {0};
        int error = channel_receive(SPAWN_SOCKET, next_sweep, &job);

        if (!error) {
            alarm(INSPECTOR_JOB_SECONDS);
            error = do_job(is_namer, &cache, &job);
            alarm(0);
            cache_shrink(&cache, cache.memory_budget);
        }
        if (error && error != -ETIMEDOUT)
            return error;

        uint64_t now = clock_now();
        if (!error && is_trimmed)
            next_sweep = now + (is_namer ? TRIM_DELAY : UNWINDER_TRIM_DELAY);
        is_trimmed = now >= next_sweep;
        if (is_trimmed) {
            next_sweep = MAXIMUM(cache_sweep(&cache), now + SWEEP_INTERVAL);
            malloc_trim(0);
        }
    }
}

int main(int count, char **arguments)
{
    if (spawn_greet(count, arguments))
        return EXIT_USAGE;

    /* systemd sends this to every process of a service, and the last profile still needs us. */
    signal(SIGTERM, SIG_IGN);

    /* The argument is "ROLE:MEBIBYTES". */
    const char *colon = strchr(arguments[1], ':');
    size_t memory_limit = colon ? strtoul(colon + 1, NULL, 10) << 20 : 0;

    int error = sandbox_enter(memory_limit);
    if (error)
        return log_error(EXIT_FAILED, "cannot enter the sandbox: %s", strerror(-error));

    bool is_namer =
        !text_starts_with(arguments[1], "unwind:") && !text_starts_with(arguments[1], "tasks:");
    return serve(is_namer, memory_limit) == -EPIPE ? EXIT_DONE : EXIT_FAILED;
}
