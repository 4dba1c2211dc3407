#include "cmd/smolder/record.h"

#include <pwd.h>

#include "cmd/smolder/child.h"
#include "cmd/smolder/record_settings.h"
#include "cmd/smolder/recording.h"
#include "lib/base/log.h"
#include "lib/ipc/privilege.h"
#include "lib/profile/summary.h"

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

static int prepare(const struct record_settings *settings, struct capture *capture)
{
    int error = give_up_privilege();
    AUTO_FREE char *cache = default_debuginfod_cache();

    if (!error)
        error = capture_use_debuginfod(capture, cache);

    vector_for_each(&settings->outputs, output) {
        if (!error)
            error = output_check(output);
    }
    return error;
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

static void summarize(const struct recording *recording, uint32_t stream)
{
    const struct profile *profile = recording->profile;
    struct profile_summary summary = {0};
    AUTO_BUFFER struct buffer description = {0};

    profile_summarize(profile, stream, &summary);
    profile_summary_describe(&summary, &description);
    log_message("recorded %s: %s", units_format_duration(profile->end - profile->begin).text,
                buffer_text(&description));

    if (summary.samples == 0 && recording->end == RECORDING_TARGET_ENDED)
        log_message("the target ended before any sample; raise -F, or if it went on in the "
                    "background, use -p or --image");
    else if (summary.samples == 0)
        log_message("the target was not on a CPU at any sample; record for longer, or raise -F");
}

static bool write_outputs(const struct record_settings *settings, const struct profile *profile,
                          uint32_t stream, bool may_block)
{
    bool has_written_all = true;

    vector_for_each(&settings->outputs, output) {
        if (output_may_block(output) == may_block)
            has_written_all &= output_write(output, &(struct report){profile, stream}) == 0;
    }
    return has_written_all;
}

/* Returns whether all were written. Once the files are safe, a signal may end us like any program.
 */
static bool write_results(const struct record_settings *settings, struct recording *recording)
{
    uint32_t stream = profile_find_stream(recording->profile, PROFILE_TYPE_CPU);

    summarize(recording, stream);

    AUTO_PROFILE struct profile *shown = profile_view(recording->profile, settings->view);
    bool has_written_files = write_outputs(settings, shown, stream, false);

    while (sigtimedwait(&recording->signals, NULL, &(struct timespec){0}) > 0)
        continue;
    sigprocmask(SIG_UNBLOCK, &recording->signals, NULL);
    return write_outputs(settings, shown, stream, true) && has_written_files;
}

/* Returns the exit status. */
static int record(const struct record_settings *settings, struct recording *recording,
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
    has_failed |= !write_results(settings, recording);
    profile_release(recording->profile);

    int status = child->pid ? child_wait(child) : EXIT_DONE;
    if (ends_command && status == CHILD_STATUS_SIGNALLED + SIGTERM)
        status = EXIT_DONE;
    return status == EXIT_DONE && has_failed ? EXIT_FAILED : status;
}

static int run(struct record_settings *settings)
{
    struct recording recording = {.pids = &settings->capture.pids, .duration = settings->duration};
    struct child child = {0};

    if (settings->command) {
        if (child_fork(&child, settings->command, settings->reserves_standard_output))
            return EXIT_FAILED;
        vector_push(&settings->capture.pids, (uint32_t)child.pid);
    }

    block_signals(&recording.signals);
    bool is_ready = capture_create(&settings->capture, &recording.capture) == 0 &&
                    !prepare(settings, recording.capture);
    if (is_ready)
        log_message("recording at %u Hz; Ctrl-C stops early", settings->capture.rate);
    if (is_ready && (!child.pid || child_release(&child)))
        return record(settings, &recording, &child);

    if (recording.capture)
        capture_destroy(recording.capture);
    int status = child.pid ? child_wait(&child) : EXIT_FAILED;
    return is_ready ? status : EXIT_FAILED;
}

int record_main(int count, char **arguments)
{
    struct record_settings settings = {0};
    enum exit_status refusal;
    int status = record_settings_parse(&settings, count, arguments, &refusal) ? run(&settings)
                                                                              : (int)refusal;

    record_settings_deinit(&settings);
    return status;
}
