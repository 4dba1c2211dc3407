#include "daemon/server/settings.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"

#define MEMBER(name) offsetof(struct server_settings, name)

#define DEFAULT_TYPES PROFILE_TYPE_CPU "," PROFILE_TYPE_OFFCPU "," PROFILE_TYPE_GPU

/* A scraper is waiting, and the next second can have the lines that this one lacks. */
#define DEBUG_PATIENCE (400 * MILLISECOND)

static const char *set_window(void *window, const char *value)
{
    if (units_parse_duration(value, SECOND, 60 * SECOND, window))
        return "a duration from 1s to 60s";
    return NULL;
}

static const char *set_retention(void *retention, const char *value)
{
    if (units_parse_duration(value, SECOND, 36500ULL * 86400 * SECOND, retention))
        return "a duration from 1s to 36500d";
    return NULL;
}

static const char *set_size_limit(void *size, const char *value)
{
    return units_parse_size(value, 16 << 10, INT64_MAX, size) ? "a size of 16K or more" : NULL;
}

static const struct option_spec options[] = {
    {"listen", 0, "ADDRESS", "loopback HOST:PORT, or unix:PATH", listener_parse_address,
     "127.0.0.1:4510", MEMBER(address)},
    {"user", 0, "NAME", "who to become (default smolder, else nobody)", options_set_text, NULL,
     MEMBER(user)},
    {"hz", 0, "RATE", "samples a second on each CPU", capture_set_rate_option, "49",
     MEMBER(capture.rate)},
    {"type", 0, "LIST", CAPTURE_TYPE_NAMES " (default " DEFAULT_TYPES ")", capture_set_types_option,
     NULL, MEMBER(capture.types)},
    {"event", 0, "SPEC", "sample an event too, such as cycles; may be repeated",
     event_set_sample_option, NULL, MEMBER(capture.events)},
    {"count", 0, "SPEC", "only count an event, or derived:NAME=FORMULA, for /metrics",
     event_set_count_option, NULL, MEMBER(capture.events)},
    {"window", 0, "DURATION", "the unit in which the past is kept", set_window, "10s",
     MEMBER(capture.window)},
    {"data-dir", 0, "DIRECTORY", "where to keep history (default in memory, up to 32 MiB)",
     options_set_text, NULL, MEMBER(history.directory)},
    {"retention", 0, "DURATION", "how long to keep history", set_retention, "7d",
     MEMBER(history.retention)},
    {"max-disk", 0, "SIZE", "how much history may take", set_size_limit, "1GiB",
     MEMBER(history.size_limit)},
    {"pid", 0, "LIST", "only these processes and their children", capture_set_pids_option, NULL,
     MEMBER(capture.pids)},
    {"cgroup", 0, "PATH", "only this cgroup and those below it", options_set_text, NULL,
     MEMBER(capture.cgroup)},
    {"cpus", 0, "LIST", "only these CPUs, such as 0,10,60-65", capture_set_cpus_option, NULL,
     MEMBER(capture.cpus)},
    CAPTURE_NAMING_OPTIONS(MEMBER(capture)),
};

static const struct command_spec command = {
    .name = "smolderd",
    .usage = "[OPTION]...",
    .description =
        "Profiles every process that it can see, all the time, and serves the result over "
        "HTTP.\nStart it as root. It gives that up before it answers anyone.",
    .examples = "  sudo smolderd --data-dir /var/lib/smolder\n"
                "  curl -o cpu.pb.gz 'localhost:4510/profile?seconds=5' && go tool pprof -top "
                "cpu.pb.gz\n"
                "  curl 'localhost:4510/profile?comm=nginx&format=text'    # the last minute\n"
                "  curl 'localhost:4510/profile?from=now-1h&to=now-30m&format=text'\n"
                "  xdg-open http://localhost:4510/\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

bool server_settings_parse(struct server_settings *settings, int count, char **arguments,
                           enum exit_status *status)
{
    int rest;

    if (!options_parse(&command, count, arguments, settings, &rest, status))
        return false;

    *status = EXIT_USAGE;
    if (rest < count)
        return log_error(false, "unexpected argument '%s'; see 'smolderd --help'", arguments[rest]);
    if (settings->capture.pids.count > 0 && settings->capture.cgroup)
        return log_error(false, "give --pid or --cgroup, not both");

    struct capture_settings *capture = &settings->capture;
    if (capture->types.count == 0)
        profile_types_add_list(&capture->types, DEFAULT_TYPES);

    /* With CPU time alone, nothing at all runs when a task is switched. */
    capture->takes_counts = capture->events.count > 0 ||
                            capture_settings_provides(capture, PROFILE_TYPE_OFFCPU) ||
                            capture_settings_provides(capture, PROFILE_TYPE_WAKEUP);
    capture->debug_patience = DEBUG_PATIENCE;
    return capture_settings_finish(capture) == 0;
}
