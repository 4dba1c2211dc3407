#include "lib/config/json.h"

#include <ctype.h>
#include <errno.h>
#include <jansson.h>

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define FILE_SIZE_LIMIT (1U << 20)
#define KEY_LIMIT 64

static bool is_same_letter(char left, char right)
{
    return tolower((unsigned char)left) == right || (left == '_' && right == '-');
}

/* The fewest letters to add, remove or change. */
static size_t distance(const char *key, const char *name)
{
    size_t length = strnlen(key, KEY_LIMIT);
    size_t row[KEY_LIMIT + 1];

    for (size_t i = 0; i <= KEY_LIMIT; i++)
        row[i] = i;
    for (; *name; name++) {
        size_t diagonal = row[0]++;

        for (size_t i = 1; i <= length; i++) {
            size_t changed = diagonal + !is_same_letter(key[i - 1], *name);
            size_t other = MINIMUM(row[i], row[i - 1]) + 1;

            diagonal = row[i];
            row[i] = MINIMUM(changed, other);
        }
    }
    return row[length];
}

static const char *nearest_key(const struct command_spec *command, const char *key)
{
    const char *nearest = NULL;
    size_t least = SIZE_MAX;

    for (const struct option_spec *option = command->options;
         option < command->options + command->option_count; option++) {
        /* The beginning of a name is nearer to it than the letters that it lacks would say. */
        size_t apart = strlen(key) > 2 && text_starts_with(option->name, key)
                           ? 1
                           : distance(key, option->name);

        if (!(option->traits & OPTION_IS_COMMAND) && apart < least) {
            nearest = option->name;
            least = apart;
        }
    }
    return nearest;
}

/* Returns it for the caller to free, or NULL if it is no string or number. */
static char *scalar_text(const json_t *value)
{
    if (json_is_string(value))
        return memory_copy_string(json_string_value(value));
    if (json_is_integer(value))
        return memory_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_real(value) ? memory_format("%.15g", json_real_value(value)) : NULL;
}

/* The key is that of a pair, or NULL. */
static bool add_scalar(struct configuration *configuration, const struct option_spec *option,
                       const char *key, const json_t *value, const char *origin)
{
    AUTO_FREE char *text = scalar_text(value);
    AUTO_FREE char *pair = key && text ? memory_format("%s=%s", key, text) : NULL;

    configuration_add(configuration, option, pair ? pair : text, origin);
    return text && !(key && strchr(key, '='));
}

/* Returns NULL, or what kind of value was expected. */
static const char *add_value(struct configuration *configuration, const struct option_spec *option,
                             json_t *value, const char *origin)
{
    bool takes_pairs = configuration_takes_pairs(option);
    bool repeats = option->traits & OPTION_REPEATS;
    bool is_valid = true;
    const char *key;
    json_t *item;
    size_t index;

    if (!option->value_name) {
        configuration_add(configuration, option, json_is_true(value) ? "" : NULL, origin);
        return json_is_boolean(value) ? NULL : "true or false";
    }

    configuration_add(configuration, option, NULL, origin);
    if (option->default_value && json_is_array(value) && json_array_size(value) == 0)
        return "at least one value, or null for the default";

    if (takes_pairs && json_is_object(value)) {
        json_object_foreach(value, key, item)
            is_valid &= add_scalar(configuration, option, key, item, origin);
    } else if (repeats && json_is_array(value)) {
        json_array_foreach(value, index, item)
            is_valid &= add_scalar(configuration, option, NULL, item, origin);
    } else {
        is_valid = add_scalar(configuration, option, NULL, value, origin);
    }

    if (is_valid)
        return NULL;
    if (takes_pairs)
        return "an object of strings, whose keys have no '='";
    return repeats ? "a string or number, or a list of them" : "a string or a number";
}

static int add_member(struct configuration *configuration, const char *key, json_t *value,
                      const char *origin)
{
    const struct command_spec *command = configuration->command;
    const struct option_spec *option = configuration_find(command, key);

    if (!option || (option->traits & OPTION_IS_COMMAND))
        return log_error(-EINVAL, "%s: unknown key \"%.100s\"; the nearest is \"%s\"", origin, key,
                         nearest_key(command, key));
    if (configuration->values[option - command->options].is_given)
        return log_error(-EINVAL, "%s: \"%s\" is given twice", origin, option->name);

    const char *expected =
        json_is_null(value) ? NULL : add_value(configuration, option, value, origin);
    return expected ? log_error(-EINVAL, "%s: \"%s\": expected %s", origin, key, expected) : 0;
}

int configuration_read_text(struct configuration *configuration, const char *text,
                            const char *origin)
{
    json_error_t problem;
    json_auto_t *top =
        json_loads(text_skip_mark(text), JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    const char *key;
    json_t *value;

    /* Jansson quotes what it stopped at, which may be a secret in the wrong place. */
    char *quotation = top ? NULL : strstr(problem.text, " near '");
    if (quotation)
        *quotation = '\0';
    if (!top)
        return log_error(-EINVAL,
                         "%s: line %d, column %d: %s; it must be JSON, with no comments and no "
                         "comma before a closing bracket",
                         origin, problem.line, problem.column, problem.text);
    if (!json_is_object(top))
        return log_error(-EINVAL, "%s: line 1: expected an object, such as {\"hz\": 49}", origin);

    json_object_foreach(top, key, value) {
        if (strcmp(key, "$schema") != 0 && add_member(configuration, key, value, origin))
            return -EINVAL;
    }
    return 0;
}

int configuration_read_file(struct configuration *configuration, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_read(&text, FILE_SIZE_LIMIT, "%s", path);

    if (error == -EFBIG)
        return log_error(error, "%s exceeds the limit of 1 MiB for a configuration file", path);
    if (error)
        return log_error(error, "user %u cannot read the configuration %s: %s", geteuid(), path,
                         strerror(-error));
    if (strlen(buffer_text(&text)) != text.count)
        return log_error(
            -EINVAL, "%s: line 1: it contains NUL bytes, as UTF-16 does; save it as UTF-8", path);
    return configuration_read_text(configuration, text.items, path);
}
