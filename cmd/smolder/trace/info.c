#include "cmd/smolder/trace/info.h"

#include "cmd/smolder/trace/input.h"
#include "lib/trace/analysis/info.h"

static const struct option_spec options[] = {
    {"json", 0, NULL, "print the summary as one JSON object", options_set_flag},
};

static const struct command_spec command = {
    .name = "smolder trace info",
    .usage = "[OPTION]... FILE",
    .description = "Summarizes a trace: its duration, labels and probes, its events by kind, and "
                   "what was lost.\n"
                   "It does not need root.",
    .examples = "  smolder trace info app.trace\n"
                "  smolder trace info app.trace --json\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
    .mixes_options = true,
};

int trace_info_main(int count, char **arguments)
{
    CLEANUP(trace_input_deinit) struct trace_input input = {0};
    AUTO_BUFFER struct buffer text = {0};
    enum exit_status status;
    bool as_json = false;
    int rest;

    if (!options_parse(&command, count, arguments, &as_json, &rest, &status))
        return status;

    status = trace_input_open(&input, &command, arguments + rest);
    if (status)
        return status;
    if (trace_info_describe(input.reader, as_json, &text))
        return EXIT_FAILED;

    fputs(buffer_text(&text), stdout);
    return trace_input_finish_printing();
}
