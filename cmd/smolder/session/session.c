#include "cmd/smolder/session/session.h"

#include <errno.h>
#include <pwd.h>

#include "cmd/smolder/session/child.h"
#include "cmd/smolder/session/gpu_target.h"
#include "cmd/smolder/session/heap_target.h"
#include "lib/base/clock.h"
#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/ipc/privilege.h"
#include "lib/probe/mistake.h"

#define TARGETS "-p PID, --cgroup PATH, --image NAME, -a or -- COMMAND"

const char *session_set_duration_option(void *duration, const char *value)
{
    if (units_parse_duration(value, MILLISECOND, 365 * (86400 * SECOND), duration))
        return "a duration from 1ms to 365d, such as 30s";
    return NULL;
}

static bool check_target(const struct session_settings *settings)
{
    const struct capture_settings *capture = &settings->capture;
    int count = (capture->pids.count > 0) + !!capture->cgroup + !!capture->image +
                settings->is_whole_host + !!settings->command;

    if (count == 0)
        return log_error(false, "say what to profile: " TARGETS);
    if (count > 1 && settings->command)
        return log_error(false,
                         "'%s' would be a command to run, but there is a target already; "
                         "to limit the time, use -d",
                         settings->command[0]);
    return count == 1 || log_error(false, "give only one target: " TARGETS);
}

int session_settings_finish(struct session_settings *settings, char **rest)
{
    settings->command = *rest ? rest : NULL;
    return check_target(settings) ? capture_settings_finish(&settings->capture) : -EINVAL;
}

/* Root itself keeps what it needs to write its files anywhere, and to signal the command. */
static int give_up_privilege(void)
{
    static const cap_value_t kept_by_root[] = {CAP_DAC_OVERRIDE, CAP_KILL};
    struct account caller;
    int error = account_of_sudo_caller(&caller) ? privilege_become(caller, true) : 0;

    if (!error)
        error = privilege_keep_only(kept_by_root, geteuid() == 0 ? ARRAY_SIZE(kept_by_root) : 0);
    return error ? log_error(error, "cannot give up root: %s", strerror(-error)) : 0;
}

/* Under sudo, HOME is root's, but by now we are the caller. */
static char *default_debuginfod_cache(void)
{
    const struct passwd *user = getpwuid(geteuid());
    const char *base = getenv("XDG_CACHE_HOME");

    if (base && base[0] == '/')
        return memory_format("%s/smolder/debuginfod", base);
    return memory_format("%s/.cache/smolder/debuginfod", user ? user->pw_dir : "");
}

static int prepare(const struct session_client *client, struct capture *capture)
{
    int error = give_up_privilege();
    AUTO_FREE char *cache = default_debuginfod_cache();

    if (!error)
        error = capture_use_debuginfod(capture, cache);
    return error ? error : client->prepare(client->context);
}

static void block_signals(sigset_t *signals)
{
    sigemptyset(signals);
    sigaddset(signals, SIGINT);
    sigaddset(signals, SIGTERM);

    /* Under nohup, a hang-up is to change nothing. */
    struct sigaction hang_up;
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(signals, SIGHUP);

    sigprocmask(SIG_BLOCK, signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
}

/* Returns the exit status. */
static int record(const struct session_client *client, struct recording *recording,
                  struct child *child)
{
    recording_run(recording);

    bool has_failed = recording->end == RECORDING_COLLECTOR_GONE;
    bool ends_command = child->pid && recording->end == RECORDING_TIME_UP;

    if (ends_command || (child->pid && recording->end == RECORDING_SIGNALLED))
        kill(child->pid, ends_command ? SIGTERM : recording->signal);
    if (has_failed)
        log_message("the collector has ended early; keeping what was recorded until then");
    capture_destroy(TAKE(recording->capture));
    has_failed |= !client->finish(client->context, recording);

    int status = child->pid ? child_wait(child) : EXIT_DONE;
    if (ends_command && status == CHILD_STATUS_SIGNALLED + SIGTERM)
        status = EXIT_DONE;
    return status == EXIT_DONE && has_failed ? EXIT_FAILED : status;
}

int session_run(struct session_settings *settings, const struct session_client *client)
{
    struct recording recording = {.pids = &settings->capture.pids,
                                  .duration = settings->duration,
                                  .receive = client->receive,
                                  .context = client->context,
                                  .error = client->error};
    struct child child = {0};

    if (settings->command) {
        if (gpu_target_is_wanted(&settings->capture) && gpu_target_set_environment())
            return EXIT_FAILED;

        AUTO_FREE char *preloads = NULL;
        if (heap_target_is_wanted(&settings->capture) &&
            !(preloads = heap_target_choose_preloads()))
            return EXIT_FAILED;
        if (child_fork(&child, settings->command, preloads, settings->reserves_standard_output))
            return EXIT_FAILED;
        vector_push(&settings->capture.pids, (uint32_t)child.pid);
        settings->capture.awaits_exec = true;
        settings->capture.program = settings->command[0];
    }

    block_signals(&recording.signals);
    int error = capture_create(&settings->capture, &recording.capture);
    bool is_ready = !error && !prepare(client, recording.capture);

    if (is_ready && (!child.pid || child_release(&child)))
        return record(client, &recording, &child);

    if (recording.capture)
        capture_destroy(recording.capture);
    int status = child.pid ? child_wait(&child) : EXIT_FAILED;
    if (error == PROBE_MISTAKEN)
        return EXIT_USAGE;
    return is_ready ? status : EXIT_FAILED;
}
