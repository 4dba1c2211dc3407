#include "cmd/smolder/trace/export.h"

#include "cmd/smolder/trace/input.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/format/output.h"
#include "lib/profile/derived/view.h"
#include "lib/trace/export/export.h"

#define MEMBER(name) offsetof(struct settings, name)
#define TIMELINE_EXTENSIONS ".pftrace, .ndjson"
#define TIMELINE_NAMES "perfetto, ndjson"

struct timeline_format {
    const char *name;
    const char *extension;
    int (*write)(struct trace_export *job, struct trace_sink *sink);
};

/* The first is for standard output. */
static const struct timeline_format timeline_formats[] = {
    {"ndjson", ".ndjson", trace_export_lines},
    {"ndjson", ".jsonl", trace_export_lines},
    {"perfetto", ".pftrace", trace_export_perfetto},
    {"pftrace", ".perfetto-trace", trace_export_perfetto},
};

struct settings {
    struct trace_input input;
    /* It has a format only for a profile. */
    struct output output;
    const struct timeline_format *timeline;
    const char *type;
    enum frame_view view;
    bool shows_kernel_threads;
    bool prints_schema;
};

static const char *set_format(void *member, const char *value)
{
    struct settings *settings = member;

    settings->output.format = format_by_name(value);
    settings->timeline = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(timeline_formats); i++) {
        if (strcmp(timeline_formats[i].name, value) == 0)
            settings->timeline = &timeline_formats[i];
    }
    return settings->timeline || settings->output.format ? NULL : TIMELINE_NAMES ", " FORMAT_NAMES;
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE",
     "the file to write, or - for standard output: " TIMELINE_EXTENSIONS ",\n" FORMAT_EXTENSIONS,
     options_set_text, NULL, MEMBER(output.path)},
    {"format", 0, "FORMAT",
     "write " TIMELINE_NAMES ", " FORMAT_NAMES "\n(default from the extension of the output file)",
     set_format},
    TRACE_INPUT_OPTIONS,
    {"type", 't', "TYPE",
     "the type of profile to export: wall, cpu, offcpu, gpu or a probe's\n"
     "(default wall)",
     options_set_text, NULL, MEMBER(type)},
    {"frames", 0, "KIND", VIEW_HELP, profile_set_view_option, "all", MEMBER(view)},
    {"kernel-threads", 0, NULL, "show the waits of kernel threads in tables and HTML pages",
     options_set_flag, NULL, MEMBER(shows_kernel_threads)},
    {"json-schema", 0, NULL, "print the JSON Schema of a line of .ndjson output, and exit",
     options_set_flag, NULL, MEMBER(prints_schema)},
};

static const struct command_spec command = {
    .name = "smolder trace export",
    .usage = "[OPTION]... FILE -o OUT",
    .description =
        "Converts a trace, or a part of it, to a Perfetto file, JSON lines or a profile.\n"
        "The extension of OUT chooses the format, and -o - prints JSON lines. Add .gz after "
        ".pftrace or\n"
        ".ndjson to compress the file. --type and --frames apply only to profiles.",
    .examples = "  smolder trace export app.trace -o app.pftrace\n"
                "  smolder trace export app.trace --pid 1234 -o events.ndjson\n"
                "  smolder trace export app.trace --from 1.25s --to 1.3s --tid 1240 -o slow.html\n"
                "  smolder trace export --json-schema\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
    .mixes_options = true,
};

static const struct timeline_format *timeline_by_path(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(timeline_formats); i++) {
        AUTO_FREE char *compressed = memory_format("%s.gz", timeline_formats[i].extension);

        if (text_ends_with(path, timeline_formats[i].extension) || text_ends_with(path, compressed))
            return &timeline_formats[i];
    }
    return NULL;
}

bool trace_export_has_extension(const char *path)
{
    return timeline_by_path(path) || format_by_path(path);
}

static bool choose_format(struct settings *settings)
{
    struct output *output = &settings->output;

    if (!output->path)
        return log_error(false, "give -o FILE, such as app.pftrace, or - for standard output");
    if (!settings->timeline && !output->format)
        settings->timeline =
            output_is_standard(output) ? &timeline_formats[0] : timeline_by_path(output->path);
    if (!settings->timeline && !output->format && !format_by_path(output->path))
        return log_error(false,
                         "cannot tell the format from the name '%s'; end it in " TIMELINE_EXTENSIONS
                         ", " FORMAT_EXTENSIONS ", or give --format",
                         output->path);
    if (!settings->timeline)
        return output_choose_format(output, "text") == 0;

    if (settings->type || settings->view != VIEW_ALL)
        return log_error(false, "--type and --frames apply only to a profile; give a --format such "
                                "as text, or an output such as slow.html");
    if (settings->timeline->write == trace_export_perfetto && output_is_standard(output) &&
        isatty(STDOUT_FILENO))
        return log_error(false, "a Perfetto file is binary and this is a terminal; give -o FILE");
    return true;
}

static int write_profile(const struct settings *settings, struct trace_export *job,
                         struct trace_sink *sink)
{
    AUTO_PROFILE struct profile *selected = NULL;
    AUTO_BUFFER struct buffer contents = {0};

    int error = trace_export_profile(job, settings->type, &selected);
    if (error)
        return error;

    AUTO_PROFILE struct profile *shown = profile_view(selected, settings->view);
    struct report report = {shown, 1, settings->shows_kernel_threads};
    if (output_is_standard(&settings->output))
        return output_write(&settings->output, &report);

    settings->output.format->write(&report, &contents);
    trace_sink_write(sink, contents.items, contents.count);
    return 0;
}

static enum exit_status write_output(const struct settings *settings)
{
    struct trace_export job = {settings->input.reader, &settings->input.selection};
    const char *path = settings->output.path;

    if (trace_reader_is_at(job.reader, path))
        return log_error(EXIT_USAGE, "%s is the trace itself; choose another path with -o", path);

    CLEANUP(trace_sink_deinit) struct trace_sink sink;
    int error = trace_sink_init(&sink, path, settings->timeline && text_ends_with(path, ".gz"));
    if (!error)
        error = settings->timeline ? settings->timeline->write(&job, &sink)
                                   : write_profile(settings, &job, &sink);
    if (!error)
        error = trace_sink_commit(&sink);
    if (!error && !job.has_matched)
        log_message("that part of the trace has no %s; 'smolder trace info' shows what it contains",
                    settings->timeline ? "events" : "samples");
    return error ? EXIT_FAILED : EXIT_DONE;
}

static enum exit_status run(struct settings *settings, char **rest)
{
    if (settings->prints_schema) {
        fputs(trace_lines_schema(), stdout);
        return trace_input_finish_printing();
    }
    if (!choose_format(settings))
        return EXIT_USAGE;

    enum exit_status status = trace_input_open(&settings->input, &command, rest);
    return status ? status : write_output(settings);
}

int trace_export_main(int count, char **arguments)
{
    struct settings settings = {0};
    enum exit_status status;
    int rest;

    if (options_parse(&command, count, arguments, &settings, &rest, &status))
        status = run(&settings, arguments + rest);
    trace_input_deinit(&settings.input);
    return status;
}
