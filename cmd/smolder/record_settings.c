#include "cmd/smolder/record_settings.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"

#define MEMBER(name) offsetof(struct record_settings, name)
#define OUTPUT_LIMIT 16

/* A recording may be too short to get a second chance at its names. */
#define DEBUG_PATIENCE (20 * SECOND)

#define TARGETS "-p PID, --cgroup PATH, --image NAME, -a or -- COMMAND"

static const char *set_duration(void *duration, const char *value)
{
    if (units_parse_duration(value, MILLISECOND, 365 * (86400 * SECOND), duration))
        return "a duration from 1ms to 365d, such as 30s";
    return NULL;
}

static const char *add_output(void *member, const char *value)
{
    struct output_list *outputs = member;

    if (outputs->count == OUTPUT_LIMIT)
        return "at most " STRINGIFY(OUTPUT_LIMIT) " files";

    vector_push(outputs, (struct output){.path = value});
    return *value ? NULL : "a file's name";
}

static const struct option_spec options[] = {
    {"pid", 'p', "LIST", "target: these processes", capture_set_pids_option, NULL,
     MEMBER(capture.pids)},
    {"cgroup", 0, "PATH", "target: this cgroup and those below it", options_set_text, NULL,
     MEMBER(capture.cgroup)},
    {"image", 0, "NAME", "target: whatever runs this program, now or later", options_set_text, NULL,
     MEMBER(capture.image)},
    {"all", 'a', NULL, "target: every process", options_set_flag, NULL, MEMBER(is_whole_host)},
    {"type", 't', "TYPE", "what to profile", capture_check_types_option, "cpu", 0},
    {"hz", 'F', "RATE", "samples a second on each CPU", capture_set_rate_option, "99",
     MEMBER(capture.rate)},
    {"cpus", 'c', "LIST", "only these CPUs, such as 0,10,60-65", capture_set_cpus_option, NULL,
     MEMBER(capture.cpus)},
    {"duration", 'd', "DURATION", "stop after this long; a COMMAND gets SIGTERM", set_duration,
     NULL, MEMBER(duration)},
    CAPTURE_NAMING_OPTIONS(MEMBER(capture)),
    {"output", 'o', "FILE", FORMAT_EXTENSIONS ", or -; may be repeated", add_output, NULL,
     MEMBER(outputs)},
    {"frames", 0, "KIND", "all, or python for Python frames alone", profile_set_view_option, "all",
     MEMBER(view)},
    {"format", 0, "FORMAT", FORMAT_NAMES ", whatever the extension", format_set_option, NULL,
     MEMBER(format)},
};

static const struct command_spec command = {
    .name = "smolder record",
    .usage = "[OPTION]... (-p LIST | --cgroup PATH | --image NAME | -a | -- COMMAND [ARG]...)",
    .description =
        "Profiles a target and its children until it ends, the duration passes or you press "
        "Ctrl-C.\nWith no -o, prints the hot functions. Under sudo, the command runs as "
        "you and the files\nare yours.",
    .examples = "  sudo smolder record -- xz -k big.tar\n"
                "  sudo smolder record -p 1234 -d 30s -o flame.html -o cpu.pb.gz\n"
                "  sudo smolder record --image postgres -F 499 -o postgres.folded\n"
                "  sudo smolder record --cgroup /system.slice/nginx.service -d 1m\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static bool check_target(const struct record_settings *settings)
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

static bool choose_formats(struct record_settings *settings)
{
    vector_for_each(&settings->outputs, output)
        settings->reserves_standard_output |= output_is_standard(output);
    if (settings->outputs.count == 0)
        vector_push(&settings->outputs, (struct output){.path = "-"});

    vector_for_each(&settings->outputs, output) {
        output->format = settings->format;
        if (output_choose_format(output, "text"))
            return false;
    }
    return true;
}

bool record_settings_parse(struct record_settings *settings, int count, char **arguments,
                           enum exit_status *status)
{
    int rest;

    if (!options_parse(&command, count, arguments, settings, &rest, status))
        return false;

    *status = EXIT_USAGE;
    settings->command = rest < count ? arguments + rest : NULL;
    settings->capture.debug_patience = DEBUG_PATIENCE;
    settings->capture.waits_for_downloads = true;
    return check_target(settings) && choose_formats(settings) &&
           capture_settings_read_environment(&settings->capture) == 0;
}

void record_settings_deinit(struct record_settings *settings)
{
    capture_settings_deinit(&settings->capture);
    vector_deinit(&settings->outputs);
}
