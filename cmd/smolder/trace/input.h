/* Opens the file for a command that reads a trace, and defines the options that narrow it. */
#pragma once

#include "lib/base/input/options.h"
#include "lib/trace/analysis/selection.h"

struct trace_bound {
    enum {
        BOUND_NONE,
        BOUND_OFFSET,
        BOUND_UNIX
    } kind;
    uint64_t time;
};

struct trace_input {
    struct trace_bound from;
    struct trace_bound to;
    struct trace_selection selection;
    struct trace_reader *reader;
};

#define TRACE_INPUT_MEMBER(name) offsetof(struct trace_input, name)

/* For settings that begin with a struct trace_input. */
/* clang-format off */
#define TRACE_INPUT_OPTIONS \
    {"from", 0, "TIME", "start at this time: an offset into the trace such as 1.5s,\n" \
     "an RFC 3339 time, or Unix seconds", \
     trace_input_set_bound, NULL, TRACE_INPUT_MEMBER(from)}, \
    {"to", 0, "TIME", "end at this time, written as for --from", trace_input_set_bound, NULL, \
     TRACE_INPUT_MEMBER(to)}, \
    {"pid", 'p', "LIST", "include only the processes with these pids", trace_input_set_ids, NULL, \
     TRACE_INPUT_MEMBER(selection.pids)}, \
    {"tid", 0, "LIST", "include only the threads with these ids", trace_input_set_ids, NULL, \
     TRACE_INPUT_MEMBER(selection.tids)}
/* clang-format on */

const char *trace_input_set_bound(void *bound, const char *value);
const char *trace_input_set_ids(void *list, const char *value);

/* Opens the one file in `rest`, and completes the selection. It logs any failure. */
enum exit_status trace_input_open(struct trace_input *input, const struct command_spec *command,
                                  char **rest);
void trace_input_deinit(struct trace_input *input);

/* Fails, and logs that, if what was printed could not be written. */
enum exit_status trace_input_finish_printing(void);
