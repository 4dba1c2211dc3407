/* Reads and writes a configuration as a JSON object, whose keys are the options' names. */
#pragma once

#include "lib/config/configuration.h"

/* Whether its values are KEY=VALUE, which JSON has as an object. */
static inline bool configuration_takes_pairs(const struct option_spec *option)
{
    return option->value_name && strchr(option->value_name, '=');
}

/* Each logs any failure, with the origin and the line or key. The values are checked only later. */
int configuration_read_text(struct configuration *configuration, const char *text,
                            const char *origin);
int configuration_read_file(struct configuration *configuration, const char *path);

/* Every option, with null for one that has no value. Reading it back gives the same settings. */
void configuration_write(const struct configuration *configuration, struct buffer *output);

void configuration_write_schema(const struct command_spec *command, struct buffer *output);
