#include "lib/config/configuration.h"

#include "lib/base/text.h"

void configuration_init(struct configuration *configuration, const struct command_spec *command)
{
    *configuration =
        (struct configuration){command, NEW_ARRAY(struct option_values, command->option_count)};
}

void configuration_deinit(struct configuration *configuration)
{
    for (size_t i = 0; configuration->values && i < configuration->command->option_count; i++) {
        vector_for_each(&configuration->values[i].texts, text)
            free(*text);
        vector_deinit(&configuration->values[i].texts);
        free(configuration->values[i].origin);
    }
    free(TAKE(configuration->values));
}

const struct option_spec *configuration_find(const struct command_spec *command, const char *name)
{
    for (size_t i = 0; i < command->option_count; i++) {
        if (text_equals_loosely(command->options[i].name, name))
            return &command->options[i];
    }
    return NULL;
}

void configuration_add(struct configuration *configuration, const struct option_spec *option,
                       const char *text, const char *origin)
{
    struct option_values *values = &configuration->values[option - configuration->command->options];

    if (!values->is_given && origin)
        values->origin = memory_copy_string(origin);
    values->is_given = true;
    if (text)
        vector_push(&values->texts, memory_copy_string(text));
}

static bool take_argument(const struct option_spec *option, void *configuration, const char *value)
{
    configuration_add(configuration, option, value ? value : "", NULL);
    return true;
}

bool configuration_read_arguments(struct configuration *configuration, int count, char **arguments,
                                  int *rest, enum exit_status *status)
{
    return options_visit(configuration->command, count, arguments, take_argument, configuration,
                         rest, status);
}

void configuration_fill(struct configuration *configuration, const struct configuration *beneath)
{
    for (size_t i = 0; i < configuration->command->option_count; i++) {
        const struct option_spec *option = &configuration->command->options[i];
        const struct option_values *values = &beneath->values[i];
        if (configuration->values[i].is_given || !values->is_given)
            continue;

        configuration_add(configuration, option, NULL, values->origin);
        vector_for_each(&values->texts, text)
            configuration_add(configuration, option, *text, values->origin);
    }
}

size_t configuration_count(const struct configuration *configuration, size_t option)
{
    size_t count = configuration->values[option].texts.count;

    return count > 0 ? count : configuration->command->options[option].default_value != NULL;
}

const char *configuration_value(const struct configuration *configuration, size_t option,
                                size_t index)
{
    const struct option_values *values = &configuration->values[option];

    return index < values->texts.count ? values->texts.items[index]
                                       : configuration->command->options[option].default_value;
}

const char *configuration_get(const struct configuration *configuration, const char *name)
{
    size_t option = (size_t)(configuration_find(configuration->command, name) -
                             configuration->command->options);

    return configuration_value(configuration, option,
                               configuration_count(configuration, option) - 1);
}

bool configuration_apply(const struct configuration *configuration, void *settings)
{
    for (size_t i = 0; i < configuration->command->option_count; i++) {
        for (size_t j = 0; j < configuration_count(configuration, i); j++) {
            if (!options_apply(&configuration->command->options[i], settings,
                               configuration_value(configuration, i, j),
                               configuration->values[i].origin))
                return false;
        }
    }
    return true;
}

/* A list may be given as one value with commas, or as several. */
static void join(const struct configuration *configuration, size_t option, struct buffer *text)
{
    for (size_t i = 0; i < configuration_count(configuration, option); i++)
        buffer_format(text, "%s,", configuration_value(configuration, option, i));
}

void configuration_list_fixed_changes(const struct configuration *old,
                                      const struct configuration *new, struct buffer *names)
{
    for (size_t i = 0; i < old->command->option_count; i++) {
        const struct option_spec *option = &old->command->options[i];
        AUTO_BUFFER struct buffer before = {0};
        AUTO_BUFFER struct buffer after = {0};

        join(old, i, &before);
        join(new, i, &after);
        if (!(option->traits & OPTION_RELOADS) &&
            strcmp(buffer_text(&before), buffer_text(&after)) != 0)
            buffer_format(names, "%s%s", names->count > 0 ? ", " : "", option->name);
    }
}
