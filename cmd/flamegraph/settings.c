#include "cmd/flamegraph/settings.h"

#include <sys/stat.h>

#include "cmd/flamegraph/overlap.h"
#include "lib/base/log.h"
#include "lib/format/common/amount.h"

#define MEMBER(name) offsetof(struct settings, name)

/* They come last in the table, and only `diff` has them. */
#define DIFF_OPTION_COUNT 2

static void clear_pattern(struct pattern *pattern)
{
    if (pattern->is_set)
        regfree(&pattern->compiled);
    pattern->is_set = false;
}

static const char *set_pattern(void *member, const char *value)
{
    struct pattern *pattern = member;

    if (pattern->is_set)
        return "one expression, with | between alternatives";

    pattern->is_set = regcomp(&pattern->compiled, value, REG_EXTENDED | REG_NOSUB) == 0;
    return pattern->is_set ? NULL : "a POSIX extended regular expression";
}

static const char *set_unit(void *unit, const char *value)
{
    *(const char **)unit = value;
    return amount_find_unit(value).name == value ? "count, ns, us, ms, s, bytes, kb or mb" : NULL;
}

static const char *set_threshold(void *threshold, const char *value)
{
    char *end;
    double points = strtod(value, &end);

    *(double *)threshold = points;
    if (end == value || (*end && strcmp(end, "%") != 0) || !(points >= 0 && points <= 100))
        return "percentage points from 0 to 100, such as 5%";
    return NULL;
}

static const char *set_scaling(void *member, const char *value)
{
    struct scaling_choice *choice = member;

    choice->is_set = true;
    return scaling_parse(value, &choice->kind) ? NULL : SCALING_NAMES;
}

static const char *set_output(void *path, const char *value)
{
    return *(const char **)path ? "only one output" : options_set_text(path, value);
}

static const struct option_spec options[] = {
    {"output", 'o', "FILE",
     "the file to write, whose extension chooses the format:\n" FORMAT_EXTENSIONS ";\n"
     "the default is -, for standard output",
     set_output, NULL, MEMBER(output.path)},
    {"format", 0, "FORMAT",
     "write " FORMAT_NAMES "\n"
     "(default from the extension of the output file)",
     format_set_option, NULL, MEMBER(output.format)},
    {"title", 0, "TEXT", "the title of an HTML page or an SVG image", options_set_text, NULL,
     MEMBER(title)},
    {"column", 0, "NAME",
     "the pprof sample type to read\n"
     "(default the one that the file prefers, or else its last)",
     options_set_text, NULL, MEMBER(column)},
    {"unit", 0, "UNIT",
     "the unit of the numbers in folded text:\ncount, ns, us, ms, s, bytes, kb or mb", set_unit,
     NULL, MEMBER(unit)},
    {"focus", 0, "REGEX", "keep only the stacks in which a function matches REGEX", set_pattern,
     NULL, MEMBER(focus)},
    {"ignore", 0, "REGEX", "drop the stacks in which a function matches REGEX", set_pattern, NULL,
     MEMBER(ignore)},
    {"frames", 0, "KIND", VIEW_HELP, profile_set_view_option, "all", MEMBER(view)},
    {"lines", 0, NULL, "show each source line separately; not for pprof or html", options_set_flag,
     NULL, MEMBER(shows_lines)},
    {"kernel-threads", 0, NULL, "show kernel threads in offcpu, wall and wakeup profiles",
     options_set_flag, NULL, MEMBER(shows_kernel_threads)},
    {"normalize", 0, "[HOW]", "how to scale BASE: rate (the default), total or none", set_scaling,
     NULL, MEMBER(scaling)},
    {"fail-over", 0, "POINTS",
     "exit with status 3 if a function's share of the total grew by more\n"
     "than this many percentage points, such as 5%",
     set_threshold, NULL, MEMBER(threshold)},
};

static const struct command_spec commands[] = {
    [ACTION_DRAW] =
        {"flamegraph",
         "FILE... [OPTION]...\n"
         "       flamegraph fuse FILE... -o OUT     show CPU, off-CPU and GPU time in one tree\n"
         "       flamegraph diff BASE NEW           show what changed\n"
         "       flamegraph top FILE...             list the hot functions",
         "Merges profiles, and draws or converts the result. It reads pprof and folded text, which "
         "may be\n"
         "compressed with gzip or zstd. A FILE of - is standard input. Without -o, it writes an "
         "HTML page to\n"
         "standard output, or lists the hot functions if standard output is a terminal.",
         "  flamegraph cpu.pb.gz -o cpu.html\n"
         "  flamegraph monday.pb.gz tuesday.pb.gz --frames python -o both.folded\n"
         "  flamegraph heap.pb.gz --column alloc_space --focus '^main\\.' -o heap.svg\n"},
    [ACTION_FUSE] =
        {"flamegraph fuse", "FILE... -o OUT [OPTION]...",
         "Merges profiles of different types, such as cpu and offcpu, into one call tree.",
         "  flamegraph fuse cpu.pb.gz offcpu.pb.gz gpu.pb.gz -o step.html\n"},
    [ACTION_DIFF] = {"flamegraph diff", "BASE NEW [OPTION]...",
                     "Shows what changed from BASE to NEW. Without -o, it prints a table.\n"
                     "\n"
                     "By default, BASE is scaled to cover the same length of time as NEW (rate). "
                     "If both profiles record\n"
                     "a command from start to exit, BASE is not scaled (none). --normalize with no "
                     "value scales BASE to\n"
                     "the same total as NEW (total).",
                     "  flamegraph diff before.pb.gz after.pb.gz -o change.html\n"
                     "  flamegraph diff main.pb.gz branch.pb.gz --fail-over 5%\n"},
    [ACTION_TOP] = {"flamegraph top", "FILE... [OPTION]...",
                    "Merges profiles, and lists the hot functions.",
                    "  flamegraph top cpu.pb.gz --ignore epoll_wait\n"
                    "  flamegraph top cpu.pb.gz --lines | head\n"},
};

static enum action find_action(const char *word)
{
    for (enum action action = ACTION_FUSE; word && action < ARRAY_SIZE(commands); action++) {
        if (strcmp(word, strchr(commands[action].name, ' ') + 1) == 0)
            return action;
    }
    return ACTION_DRAW;
}

static bool is_input_redirected(void)
{
    struct stat status;

    return fstat(STDIN_FILENO, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISREG(status.st_mode));
}

static bool check_paths(struct settings *settings)
{
    static char *standard_input[] = {"-"};
    const char *name = commands[settings->action].name;
    size_t standard_count = 0;

    if (settings->action == ACTION_DIFF && settings->path_count != 2)
        return log_error(false, "give two profiles, BASE and NEW; see '%s --help'", name);
    if (settings->path_count == 0 && is_input_redirected()) {
        settings->paths = standard_input;
        settings->path_count = 1;
    }
    if (settings->path_count == 0)
        return log_error(false, "give a profile to read, or - for standard input; see '%s --help'",
                         name);

    for (size_t i = 0; i < settings->path_count; i++)
        standard_count += strcmp(settings->paths[i], "-") == 0;
    return standard_count < 2 || log_error(false, "standard input can be read only once");
}

static bool check_lines(const struct settings *settings)
{
    const struct format *format = settings->output.format;

    if (settings->shows_lines &&
        (format->write == format_write_pprof || format->write == format_write_html))
        return log_error(false,
                         "--lines: %s output always has source lines; leave the option out, or "
                         "give --format text",
                         format->name);
    return true;
}

/* getopt would take an optional value only after '=', and "--normalize none" must work too. */
static void complete_normalize(int count, char **arguments)
{
    enum scaling unused;

    for (int i = 1; i < count && strcmp(arguments[i], "--") != 0; i++) {
        if (strcmp(arguments[i], "--normalize") == 0 &&
            (i + 1 == count || !scaling_parse(arguments[i + 1], &unused)))
            arguments[i] = "--normalize=total";
    }
}

bool settings_parse(struct settings *settings, int count, char **arguments,
                    enum exit_status *status)
{
    enum action action = find_action(count > 1 ? arguments[1] : NULL);
    struct command_spec command = commands[action];
    int skipped = action != ACTION_DRAW;
    int rest;

    command.options = options;
    command.option_count = ARRAY_SIZE(options) - (action == ACTION_DIFF ? 0 : DIFF_OPTION_COUNT);
    command.mixes_options = true;
    complete_normalize(count, arguments);

    *settings = (struct settings){.action = action, .threshold = -1};
    if (!options_parse(&command, count - skipped, arguments + skipped, settings, &rest, status))
        return false;

    bool wants_table = action == ACTION_DIFF || action == ACTION_TOP || isatty(STDOUT_FILENO);
    settings->paths = arguments + skipped + rest;
    settings->path_count = (size_t)(count - skipped - rest);
    if (action != ACTION_DIFF)
        settings->path_count = overlap_drop_parts(settings->paths, settings->path_count);
    if (!settings->output.path)
        settings->output.path = "-";

    *status = EXIT_USAGE;
    return check_paths(settings) &&
           output_choose_format(&settings->output, wants_table ? "text" : "html") == 0 &&
           check_lines(settings);
}

void settings_deinit(struct settings *settings)
{
    clear_pattern(&settings->focus);
    clear_pattern(&settings->ignore);
}
