#include "cmd/smolder/trace/input.h"

#include "lib/base/clock.h"
#include "lib/base/input/moment.h"
#include "lib/base/log.h"
#include "lib/trace/wording.h"

/* Thirty-one years: a bare number below this is an offset, and from this on a Unix time. */
#define OFFSET_LIMIT (1000000000 * SECOND)

const char *trace_input_set_bound(void *member, const char *value)
{
    struct trace_bound *bound = member;

    /* "-15m" would be taken from now, which in a trace is never what is meant. */
    if (units_parse_duration(value, 0, OFFSET_LIMIT - 1, &bound->time) == 0)
        bound->kind = BOUND_OFFSET;
    else if (*value != '-' && moment_parse(value, clock_read(CLOCK_REALTIME), &bound->time))
        bound->kind = BOUND_UNIX;
    else
        return "an offset from the trace's start such as 1.5s, RFC 3339 such as "
               "2026-03-01T03:12:00.25Z, or Unix seconds";
    return NULL;
}

const char *trace_input_set_ids(void *list, const char *value)
{
    if (units_parse_list(value, 1, INT32_MAX, list))
        return "up to " STRINGIFY(NUMBER_LIST_LIMIT) " ids, such as 1234,5678";
    return NULL;
}

static uint64_t resolve(struct trace_bound bound, const struct trace_header *header,
                        uint64_t absent)
{
    if (bound.kind == BOUND_NONE)
        return absent;
    if (bound.kind == BOUND_OFFSET)
        return header->origin + bound.time;
    return MAXIMUM(header->origin + bound.time, header->unix_origin) - header->unix_origin;
}

enum exit_status trace_input_open(struct trace_input *input, const struct command_spec *command,
                                  char **rest)
{
    if (!rest[0] || rest[1])
        return log_error(EXIT_USAGE,
                         "give one trace file, or - for standard input; see '%s --help'",
                         command->name);
    if (trace_reader_open(rest[0], &input->reader))
        return EXIT_FAILED;

    const struct trace_header *header = trace_reader_header(input->reader);
    input->selection.from = resolve(input->from, header, 0);
    input->selection.to = resolve(input->to, header, FOREVER);
    if (input->selection.to <= MAXIMUM(input->selection.from, header->origin))
        return log_error(EXIT_USAGE, "--to must be after --from and the trace's start, which is %s",
                         trace_format_utc(header->unix_origin).text);
    return EXIT_DONE;
}

void trace_input_deinit(struct trace_input *input)
{
    trace_selection_deinit(&input->selection);
    trace_reader_destroy(input->reader);
}

enum exit_status trace_input_finish_printing(void)
{
    if ((fflush(stdout) || ferror(stdout)) && errno != EPIPE)
        return log_error(EXIT_FAILED, "cannot write to standard output: %s", strerror(errno));
    return EXIT_DONE;
}
