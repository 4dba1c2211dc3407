/* What the commands that read a trace share: its file, and the options that narrow it. */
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
    {"from", 0, "TIME", "begin here: an offset such as 1.5s, RFC 3339, or Unix seconds", \
     trace_input_set_bound, NULL, TRACE_INPUT_MEMBER(from)}, \
    {"to", 0, "TIME", "end here", trace_input_set_bound, NULL, TRACE_INPUT_MEMBER(to)}, \
    {"pid", 'p', "LIST", "only these processes", trace_input_set_ids, NULL, \
     TRACE_INPUT_MEMBER(selection.pids)}, \
    {"tid", 0, "LIST", "only these threads", trace_input_set_ids, NULL, \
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
