#include "lib/base/input/options.h"

#include <getopt.h>

#include "lib/base/buffer.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/version.h"

/* What getopt returns for an option with no letter. */
enum {
    CODE_VERSION = 256,
    CODE_FIRST_OPTION,
};

/* The column at which an option's help starts, and the width that it should stay within. */
#define HELP_COLUMN 32
#define HELP_WIDTH 100

static int code_of(const struct command_spec *command, size_t index)
{
    char letter = command->options[index].letter;

    return letter ? letter : CODE_FIRST_OPTION + (int)index;
}

static const struct option_spec *find_option(const struct command_spec *command, int code)
{
    for (size_t i = 0; i < command->option_count; i++) {
        if (code_of(command, i) == code)
            return &command->options[i];
    }
    return NULL;
}

/* Pads from `column` and prints `text`, which may have several lines. Returns the final column. */
static int print_aligned(int column, const char *text)
{
    for (;;) {
        int length = (int)strcspn(text, "\n");

        if (column >= HELP_COLUMN) {
            putchar('\n');
            column = 0;
        }
        column += printf("%*s%.*s", HELP_COLUMN - column, "", length, text);
        if (!text[length])
            return column;
        text += length + 1;
    }
}

static void print_option(const struct option_spec *option)
{
    AUTO_BUFFER struct buffer flag = {0};

    if (option->letter)
        buffer_format(&flag, "-%c, ", option->letter);
    else
        buffer_append_text(&flag, "    ");
    buffer_format(&flag, "--%s %s", option->name, option->value_name ? option->value_name : "");

    int column = print_aligned(printf("  %s", buffer_text(&flag)), option->help);
    if (option->default_value) {
        AUTO_FREE char *note = memory_format("(default %s)", option->default_value);

        if (column + 1 + (int)strlen(note) > HELP_WIDTH)
            print_aligned(column, note);
        else
            printf(" %s", note);
    }
    putchar('\n');
}

static void print_help(const struct command_spec *command)
{
    printf("Usage: %s %s\n\n%s\n\nOptions:\n", command->name, command->usage, command->description);
    for (size_t i = 0; i < command->option_count; i++)
        print_option(&command->options[i]);
    print_option(&(struct option_spec){.name = "help", .letter = 'h', .help = "show this help"});
    print_option(&(struct option_spec){.name = "version", .help = "show the version"});
    printf("\nExamples:\n%s", command->examples);
}

static struct option *build_getopt_tables(const struct command_spec *command,
                                          struct buffer *letters)
{
    struct option *names = NEW_ARRAY(struct option, command->option_count + 3);

    /* '+' stops at the first plain argument, and ':' leaves reporting to us. */
    buffer_append_text(letters, command->mixes_options ? ":h" : "+:h");
    names[0] = (struct option){.name = "help", .val = 'h'};
    names[1] = (struct option){.name = "version", .val = CODE_VERSION};

    for (size_t i = 0; i < command->option_count; i++) {
        const struct option_spec *option = &command->options[i];

        names[i + 2] = (struct option){
            .name = option->name,
            .has_arg = option->value_name ? required_argument : no_argument,
            .val = code_of(command, i),
        };
        if (option->letter)
            buffer_format(letters, "%c%s", option->letter, option->value_name ? ":" : "");
    }
    return names;
}

bool options_apply(const struct option_spec *option, void *settings, const char *value,
                   const char *origin)
{
    const char *expected = option->set((char *)settings + option->offset, value);
    AUTO_FREE char *name = origin ? memory_format("%s: \"%s\"", origin, option->name)
                                  : memory_format("--%s", option->name);

    if (expected && (option->traits & OPTION_IS_PRIVATE))
        log_message("%s: expected %s", name, expected);
    else if (expected)
        log_message("%s: expected %s, not '%s'", name, expected, value);
    return !expected;
}

static bool apply(const struct option_spec *option, void *settings, const char *value)
{
    return options_apply(option, settings, value, NULL);
}

/* Handles everything that ends the program, given the argument that getopt was reading. */
static enum exit_status finish(const struct command_spec *command, int code, const char *argument)
{
    if (code == 'h') {
        print_help(command);
        return EXIT_DONE;
    }
    if (code == CODE_VERSION) {
        printf("%s %s\n", log_program(), SMOLDER_VERSION);
        return EXIT_DONE;
    }

    log_message("%s '%.*s'; see '%s --help'", code == ':' ? "no value after" : "unknown option",
                (int)strcspn(argument, "="), argument, command->name);
    return EXIT_USAGE;
}

/* The argument that getopt will read next. */
static const char *next_option(char **arguments)
{
    int index = MAXIMUM(optind, 1);

    while (arguments[index] && (arguments[index][0] != '-' || !arguments[index][1]))
        index++;
    return arguments[index];
}

/* Whoever gives --token for --token-file means the secret itself, which must not be logged as a
 * path. */
static bool is_cut_short(const struct option_spec *option, const char *argument)
{
    return text_ends_with(option->name, "-file") && !text_starts_with(argument + 2, option->name);
}

bool options_visit(const struct command_spec *command, int count, char **arguments,
                   bool (*take)(const struct option_spec *option, void *context, const char *value),
                   void *context, int *rest, enum exit_status *status)
{
    AUTO_BUFFER struct buffer letters = {0};
    AUTO_FREE struct option *names = build_getopt_tables(command, &letters);

    *status = EXIT_USAGE;
    for (optind = 0;;) {
        const char *argument = next_option(arguments);
        int code = getopt_long(count, arguments, buffer_text(&letters), names, NULL);
        if (code == -1)
            break;

        const struct option_spec *option = find_option(command, code);
        if (!option || is_cut_short(option, argument)) {
            *status = finish(command, code, argument);
            return false;
        }
        if (!take(option, context, optarg))
            return false;

        /* Every user can read a process's arguments. */
        if (option->traits & OPTION_IS_PRIVATE)
            text_hide_credentials_of_url(optarg);
    }

    *rest = optind;
    return true;
}

bool options_parse(const struct command_spec *command, int count, char **arguments, void *settings,
                   int *rest, enum exit_status *status)
{
    *status = EXIT_USAGE;
    for (size_t i = 0; i < command->option_count; i++) {
        const struct option_spec *option = &command->options[i];

        if (option->default_value && !apply(option, settings, option->default_value))
            return false;
    }

    return options_visit(command, count, arguments, apply, settings, rest, status);
}

const char *options_set_text(void *text, const char *value)
{
    *(const char **)text = value;
    return *value ? NULL : "a value";
}

const char *options_set_flag(void *flag, const char *value)
{
    (void)value;
    *(bool *)flag = true;
    return NULL;
}
