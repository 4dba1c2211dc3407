/*
 * Holds the values of a command's options as text, in layers such as a preset, a file and the
 * flags. A later layer's values for an option replace an earlier layer's. The command's option
 * table is the only description of the options.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/input/options.h"

struct option_values {
    VECTOR(char *) texts;
    bool is_given;
    /* A file or a preset, or NULL for the command line. */
    char *origin;
};

struct configuration {
    const struct command_spec *command;
    /* One for each of its options. */
    struct option_values *values;
};

#define AUTO_CONFIGURATION CLEANUP(configuration_deinit)

void configuration_init(struct configuration *configuration, const struct command_spec *command);
void configuration_deinit(struct configuration *configuration);

/* NULL if the command has no such option. Takes '_' for '-'. */
const struct option_spec *configuration_find(const struct command_spec *command, const char *name);

/* Marks the option as given, and adds a value unless that is NULL. A flag's value is empty. */
void configuration_add(struct configuration *configuration, const struct option_spec *option,
                       const char *text, const char *origin);

/* As options_parse. */
bool configuration_read_arguments(struct configuration *configuration, int count, char **arguments,
                                  int *rest, enum exit_status *status);

/* Copies the options that this one has not been given from a layer beneath it. */
void configuration_fill(struct configuration *configuration, const struct configuration *beneath);

/* The option's last value, its default, or NULL. */
const char *configuration_get(const struct configuration *configuration, const char *name);

/* How many values an option has, counting its default if it has no other, and one of them. */
size_t configuration_count(const struct configuration *configuration, size_t option);
const char *configuration_value(const struct configuration *configuration, size_t option,
                                size_t index);

/* The settings borrow the values. Logs the first that is wrong. */
bool configuration_apply(const struct configuration *configuration, void *settings);

/* Appends the names of the options that differ, and that a running daemon cannot change. */
void configuration_list_fixed_changes(const struct configuration *old,
                                      const struct configuration *new, struct buffer *names);
