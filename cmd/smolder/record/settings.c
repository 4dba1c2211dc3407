#include "cmd/smolder/record/settings.h"

#include <stdio.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/event/host.h"

#define MEMBER(name) offsetof(struct record_settings, name)
#define OUTPUT_LIMIT 16

/* A recording may be too short to get a second chance at its names. */
#define DEBUG_PATIENCE (20 * SECOND)

static const char *add_output(void *member, const char *value)
{
    struct output_list *outputs = member;

    if (outputs->count == OUTPUT_LIMIT)
        return "at most " STRINGIFY(OUTPUT_LIMIT) " files";

    vector_push(outputs, (struct output){.path = value});
    return *value ? NULL : "a file's name";
}

static const struct option_spec options[] = {
    SAMPLING_OPTIONS,
    SESSION_PROBE_OPTION,
    {"list-events", 0, NULL, "list the perf events that this host has, and exit", options_set_flag,
     NULL, MEMBER(lists_events)},
    CAPTURE_NAMING_OPTIONS(SESSION_MEMBER(capture)),
    {"output", 'o', "FILE",
     "the file to write, whose extension chooses the format:\n" FORMAT_EXTENSIONS ",\n"
     "or - for standard output; may be repeated",
     add_output, NULL, MEMBER(outputs)},
    {"format", 0, "FORMAT",
     "write " FORMAT_NAMES "\n"
     "(default from the extension of the output file)",
     format_set_option, NULL, MEMBER(format)},
};

static const struct command_spec command = {
    .name = "smolder record",
    .usage = "[OPTION]... " SESSION_TARGET_USAGE,
    .description =
        "Profiles a command, running processes, a cgroup or the whole host. Child processes are "
        "included.\n"
        "It stops when the target ends, the duration passes or you press Ctrl-C. Without -o, it "
        "prints the\n"
        "hot functions. Under sudo, COMMAND runs as your own user, and you own the output files.\n"
        "\n" CAPTURE_TYPES_HELP,
    .examples =
        "  sudo smolder record -- xz -k big.tar\n"
        "  sudo smolder record -p 1234 -d 30s -o flame.html -o cpu.pb.gz\n"
        "  sudo smolder record -p 1234 -d 10s -t wall,wakeup -o waits.html\n"
        "  sudo smolder record -t cpu,gpu -o step.html -- python train.py\n"
        "  sudo smolder record -e page-faults -e cache-misses@10000 -- ./app\n"
        "  sudo smolder record --probe 'u:malloc (arg:0/weight(bytes), path:libc.so.6)' -- ./app\n"
        "  sudo smolder record --image postgres -F 499 -o postgres.folded\n"
        "  sudo smolder record --cgroup /system.slice/nginx.service -d 1m\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

static enum exit_status list_events(void)
{
    AUTO_BUFFER struct buffer names = {0};

    event_list_available("\n", &names);
    if (names.count == 0)
        return log_error(
            EXIT_FAILED,
            "the kernel does not let this user open any perf event; run smolder with sudo");
    puts(buffer_text(&names));
    return EXIT_DONE;
}

/* Tables can follow one another and a page takes every type, but the rest would run together. */
static bool check_stream(const struct output *output, size_t type_count)
{
    if (type_count == 1 || !output_may_block(output) || output->format->takes_several_streams ||
        strcmp(output->format->name, "text") == 0)
        return true;
    return log_error(
        false,
        "several types cannot share one %s stream; give -o FILE, and each type gets its own file",
        output->format->name);
}

static bool choose_formats(struct record_settings *settings)
{
    vector_for_each(&settings->outputs, output)
        settings->sampling.session.reserves_standard_output |= output_is_standard(output);
    if (settings->outputs.count == 0)
        vector_push(&settings->outputs, (struct output){.path = "-"});

    vector_for_each(&settings->outputs, output) {
        output->format = settings->format;
        if (output_choose_format(output, "text") ||
            !check_stream(output, settings->sampling.session.capture.types.count))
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

    *status = settings->lists_events ? list_events() : EXIT_USAGE;
    settings->sampling.session.capture.debug_patience = DEBUG_PATIENCE;
    settings->sampling.session.capture.waits_for_downloads = true;
    return !settings->lists_events &&
           sampling_settings_finish(&settings->sampling, arguments + rest) == 0 &&
           choose_formats(settings);
}

void record_settings_deinit(struct record_settings *settings)
{
    capture_settings_deinit(&settings->sampling.session.capture);
    vector_deinit(&settings->outputs);
}
