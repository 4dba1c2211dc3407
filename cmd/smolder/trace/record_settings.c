#include "cmd/smolder/trace/record_settings.h"

#include "cmd/smolder/trace/export.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

/* Events pile up while a slice is named, so this is less than a profile's. */
#define DEBUG_PATIENCE (8 * SECOND)

/* How often the time of a thread that stays blocked is written. A crash loses no more of it. */
#define WAIT_WINDOW SECOND

static const struct option_spec options[] = {
    SESSION_OPTIONS,
    {"output", 'o', "FILE", "write the trace to this file, or - for standard output",
     options_set_text, NULL, offsetof(struct trace_record_settings, output)},
    {"hz", 'F', "RATE", "samples per second on each CPU", capture_set_rate_option, "997",
     SESSION_MEMBER(capture.rate)},
    {"switch-stacks", 0, NULL, "record a stack at every context switch, not only for longer waits",
     options_set_flag, NULL, SESSION_MEMBER(capture.takes_every_wait)},
    {"interrupts", 0, NULL, "record hard and soft interrupts", options_set_flag, NULL,
     SESSION_MEMBER(capture.takes_interrupts)},
    {"work-queues", 0, NULL, "record the work that the target puts on kernel work queues",
     options_set_flag, NULL, SESSION_MEMBER(capture.takes_queued_work)},
    {"event", 'e', "SPEC",
     "read this perf event, or compute derived:NAME=FORMULA, at each\n"
     "context switch; may be repeated",
     event_set_count_option, NULL, SESSION_MEMBER(capture.events)},
    SESSION_PROBE_OPTION,
    CAPTURE_NAMING_OPTIONS(SESSION_MEMBER(capture)),
};

static const struct command_spec command = {
    .name = "smolder trace record",
    .usage = "[OPTION]... -o FILE " SESSION_TARGET_USAGE,
    .description = "Records a timeline of context switches, wake-ups, forks, execs, exits, samples "
                   "and GPU work.\n"
                   "Child processes are included. It stops when the target ends, the duration "
                   "passes or you press\n"
                   "Ctrl-C. Under sudo, COMMAND runs as your own user, and you own the trace file.",
    .examples =
        "  sudo smolder trace record -o make.trace -- make -j8\n"
        "  sudo smolder trace record -o db.trace -p 1234 -d 10s --switch-stacks\n"
        "  sudo smolder trace record -o app.trace --probe 'uspan:serve (arg:0:s32)' -- ./app\n"
        "  sudo smolder trace record -o host.trace -a -d 2s --interrupts --work-queues\n"
        "  sudo smolder trace record -o app.trace -e derived:ipc=instructions/cycles -- ./app\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static bool check_output(const char *path)
{
    if (!path || !*path)
        return log_error(false, "say where to write the trace, with -o FILE");
    if (strcmp(path, "-") == 0 && isatty(STDOUT_FILENO))
        return log_error(false, "a trace is binary and this is a terminal; give -o FILE");
    if (trace_export_has_extension(path))
        return log_error(false,
                         "'%s' has the extension of an export format; record to a file such as "
                         "app.trace, then convert it with 'smolder trace export'",
                         path);
    return true;
}

bool trace_record_settings_parse(struct trace_record_settings *settings, int count,
                                 char **arguments, enum exit_status *status)
{
    struct capture_settings *capture = &settings->session.capture;
    int rest;

    if (!options_parse(&command, count, arguments, settings, &rest, status))
        return false;

    capture->takes_timeline = true;
    capture->window = WAIT_WINDOW;
    capture->debug_patience = DEBUG_PATIENCE;
    capture->waits_for_downloads = true;
    profile_types_add_list(&capture->types,
                           PROFILE_TYPE_CPU "," PROFILE_TYPE_OFFCPU "," PROFILE_TYPE_GPU);

    *status = EXIT_USAGE;
    if (session_settings_finish(&settings->session, arguments + rest) ||
        !check_output(settings->output))
        return false;

    settings->session.reserves_standard_output = strcmp(settings->output, "-") == 0;
    return true;
}
