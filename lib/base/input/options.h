/*
 * Parses command lines. One table defines a command's flags, their errors and its --help. Main
 * thread only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_THRESHOLD = 3,
};

enum option_trait {
    /* Each use adds to the last, so a configuration file may give a list. */
    OPTION_REPEATS = 1,
    OPTION_IS_NUMBER = 2,
    /* A running daemon takes a new value. */
    OPTION_RELOADS = 4,
    /* It says what to do rather than how, so no file has it. */
    OPTION_IS_COMMAND = 8,
    /* A wrong value may have a password in it, and is not quoted. */
    OPTION_IS_PRIVATE = 16,
};

struct option_spec {
    const char *name;
    char letter;
    /* What --help calls the value, or NULL for a flag that takes none. */
    const char *value_name;
    const char *help;
    /* Returns NULL, or what was expected in place of `value`. The value outlives the settings. */
    const char *(*set)(void *settings, const char *value);
    /* Applied before the arguments, and shown by --help. */
    const char *default_value;
    /* Where the part that `set` fills lies within the command's settings. */
    size_t offset;
    /* Of enum option_trait. */
    unsigned traits;
};

struct command_spec {
    const char *name;
    const char *usage;
    const char *description;
    const char *examples;
    const struct option_spec *options;
    size_t option_count;
    /* Whether options may follow other arguments, which are then moved to the end. */
    bool mixes_options;
};

/*
 * Applies the options in `arguments`, and sets `*rest` to the first argument that is not one.
 * Returns false if the program should now exit with `*status`: after --help, --version or an
 * error, which has been reported.
 */
bool options_parse(const struct command_spec *command, int count, char **arguments, void *settings,
                   int *rest, enum exit_status *status);

/* The same, but it applies nothing, not even defaults: each use goes to `take`. */
bool options_visit(const struct command_spec *command, int count, char **arguments,
                   bool (*take)(const struct option_spec *option, void *context, const char *value),
                   void *context, int *rest, enum exit_status *status);

/* Logs a wrong value, as from a flag, or as from a key if there is an `origin`, such as a file. */
bool options_apply(const struct option_spec *option, void *settings, const char *value,
                   const char *origin);

/* Setters for a `const char *` and a `bool`. */
const char *options_set_text(void *text, const char *value);
const char *options_set_flag(void *flag, const char *value);
