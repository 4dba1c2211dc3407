#include "cmd/smolder/top.h"

#include <sys/ioctl.h>

#include "cmd/smolder/session/sampling.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/base/utf8.h"
#include "lib/format/format.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"

/* The next table can have the lines that this one lacks. */
#define DEBUG_PATIENCE (400 * MILLISECOND)
#define LINES_OFF_TERMINAL 23

#define CURSOR_HOME "\033[H"
#define ERASE_SCREEN "\033[2J"
#define ERASE_REST_OF_LINE "\033[K"
#define ERASE_BELOW "\033[J"

struct top {
    struct sampling_settings settings;
    /* The slices since the last table. */
    struct profile *profile;
    bool has_drawn;
};

static const char *set_interval(void *interval, const char *value)
{
    if (units_parse_duration(value, 500 * MILLISECOND, 60 * SECOND, interval))
        return "a duration from 500ms to 60s";
    return NULL;
}

static const struct option_spec options[] = {
    SAMPLING_OPTIONS,
    {"interval", 'i', "DURATION", "print a new table this often", set_interval, "2s",
     SESSION_MEMBER(capture.window)},
};

static const struct command_spec command = {
    .name = "smolder top",
    .usage = "[OPTION]... " SESSION_TARGET_USAGE,
    .description = "Shows the hot functions of a command, running processes, a cgroup or the whole "
                   "host, live.\n"
                   "Child processes are included, and each table covers only the last interval. It "
                   "stops when the\n"
                   "target ends, the duration passes or you press Ctrl-C.\n"
                   "\n" CAPTURE_TYPES_HELP,
    .examples = "  sudo smolder top -a\n"
                "  sudo smolder top -p 1234 -t wall\n"
                "  sudo smolder top --image postgres -e page-faults -i 5s\n",
    .options = options,
    .option_count = ARRAY_SIZE(options),
};

/* The bytes of a line's first `width` characters. */
static size_t fit(const char *line, size_t width)
{
    size_t length = 0;

    for (; line[length] && width > 0; width--) {
        do {
            length++;
        } while (utf8_is_continuation((uint8_t)line[length]));
    }
    return length;
}

/* A width of 0 is for something other than a terminal. */
static void append_table(const struct report *report, size_t height, size_t width,
                         struct buffer *screen)
{
    AUTO_BUFFER struct buffer table = {0};

    format_write_text(report, &table);
    char *rest = buffer_text(&table);
    for (const char *line; height > 0 && *rest && (line = strsep(&rest, "\n")); height--) {
        buffer_append(screen, line, width ? fit(line, width - 1) : strlen(line));
        buffer_append_text(screen, width ? ERASE_REST_OF_LINE "\n" : "\n");
    }
    buffer_append_text(screen, width ? ERASE_REST_OF_LINE "\n" : "\n");
}

static void draw(struct top *top, const struct profile *profile)
{
    struct report report = {profile, .shows_kernel_threads = top->settings.shows_kernel_threads};
    size_t table_count = profile->streams.count - 1;
    AUTO_BUFFER struct buffer screen = {0};
    struct winsize size = {0};
    bool is_terminal =
        ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 && size.ws_col > 1;
    size_t height =
        is_terminal ? MAXIMUM((size.ws_row - 1U) / table_count, 2UL) - 1 : LINES_OFF_TERMINAL;

    if (is_terminal)
        buffer_append_text(&screen, top->has_drawn ? CURSOR_HOME : CURSOR_HOME ERASE_SCREEN);
    for (report.stream = 1; report.stream <= table_count; report.stream++)
        append_table(&report, height, is_terminal ? size.ws_col : 0, &screen);
    if (is_terminal)
        buffer_append_text(&screen, ERASE_BELOW);

    /* A reader such as head may stop when it has seen enough. */
    if (file_write_all(STDOUT_FILENO, screen.items, screen.count))
        kill(getpid(), SIGTERM);
    top->has_drawn = true;
}

static void show(struct top *top)
{
    AUTO_PROFILE struct profile *selected =
        profile_select(top->profile, &top->settings.session.capture.types);
    AUTO_PROFILE struct profile *shown = profile_view(selected, top->settings.view);

    draw(top, shown);
    profile_release(top->profile);
    top->profile = profile_create();
}

static int prepare(void *context)
{
    const struct capture_settings *capture = &((struct top *)context)->settings.session.capture;

    log_message("sampling at %u Hz, for a table every %s; Ctrl-C stops", capture->rate,
                units_format_duration(capture->window).text);
    return 0;
}

static void receive(void *context, const struct capture_slice *slice)
{
    struct top *top = context;

    profile_merge(top->profile, slice->profile, NULL);
    if (slice->ends_window)
        show(top);
}

/* A last scrap of an interval would replace a table that says more. */
static bool finish(void *context, struct recording *recording)
{
    struct top *top = context;

    recording_unblock_signals(recording);
    if (!top->has_drawn)
        show(top);
    return true;
}

int top_main(int count, char **arguments)
{
    struct top top = {.profile = profile_create()};
    struct session_client client = {&top, prepare, receive, finish};
    enum exit_status refusal;
    int status;
    int rest;

    top.settings.session.capture.debug_patience = DEBUG_PATIENCE;
    if (!options_parse(&command, count, arguments, &top.settings, &rest, &refusal))
        status = (int)refusal;
    else if (sampling_settings_finish(&top.settings, arguments + rest))
        status = EXIT_USAGE;
    else
        status = session_run(&top.settings.session, &client);

    profile_release(top.profile);
    capture_settings_deinit(&top.settings.session.capture);
    return status;
}
