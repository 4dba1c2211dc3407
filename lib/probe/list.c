#include "lib/probe/list.h"

#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/probe/mistake.h"
#include "lib/probe/syntax.h"

#define FILE_SIZE_LIMIT (1U << 20)

bool probe_list_add(struct probe_list *list, const char *text, const char *origin)
{
    struct probe_definition definition;
    struct probe_mistake mistake;
    bool is_valid = probe_definition_parse(&definition, text, origin, &mistake) &&
                    (list->count < PROBE_LIMIT ||
                     probe_mistake_set(&mistake, 0, "there may be at most %d probes", PROBE_LIMIT));

    if (is_valid) {
        vector_push(list, definition);
    } else {
        probe_mistake_show(&definition, &mistake);
        probe_definition_deinit(&definition);
    }
    return is_valid;
}

/* A comment begins with a '#' that begins a word, outside quotes. */
static char *strip_line(char *line)
{
    char quote = '\0';
    size_t length = 0;

    line += strspn(line, " \t");
    for (; line[length]; length++) {
        char letter = line[length];

        if (!quote && letter == '#' && (length == 0 || strchr(" \t", line[length - 1])))
            break;
        if (letter == quote)
            quote = '\0';
        else if (!quote && strchr("'\"", letter))
            quote = letter;
    }

    while (length > 0 && strchr(" \t", line[length - 1]))
        length--;
    line[length] = '\0';
    return line;
}

/* Ends the line at any of LF, CRLF and CR, and moves on to the next. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");

    *rest = *end ? end + 1 + text_starts_with(end, "\r\n") : NULL;
    *end = '\0';
    return line;
}

static bool add_file(struct probe_list *list, const char *path)
{
    AUTO_BUFFER struct buffer contents = {0};
    size_t count = list->count;
    int error = file_read(&contents, FILE_SIZE_LIMIT, "%s", path);

    if (error)
        return log_error(false, "--probe: cannot read %s: %s; give a file of definitions", path,
                         strerror(-error));
    if (strlen(buffer_text(&contents)) < contents.count)
        return log_error(false, "--probe: %s contains NUL bytes, as UTF-16 does; save it as UTF-8",
                         path);

    char *rest = (char *)text_skip_mark(buffer_text(&contents));
    for (size_t number = 1; rest; number++) {
        AUTO_FREE char *origin = memory_format("%s:%zu", path, number);
        const char *line = strip_line(take_line(&rest));

        if (*line && !probe_list_add(list, line, origin))
            return false;
    }
    return list->count > count ||
           log_error(false, "--probe: %s defines no probe; put one on each line", path);
}

bool probe_list_add_option(struct probe_list *list, const char *value)
{
    return *value == '@' ? add_file(list, value + 1) : probe_list_add(list, value, "--probe");
}

void probe_list_deinit(struct probe_list *list)
{
    vector_for_each(list, definition)
        probe_definition_deinit(definition);
    vector_deinit(list);
}
