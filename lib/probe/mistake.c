#include "lib/probe/mistake.h"

#include <stdarg.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/utf8.h"

/* A line that wraps would leave the caret under the wrong place. */
#define SHOWN_BEFORE 60
#define SHOWN_SIZE 90

bool probe_mistake_set(struct probe_mistake *mistake, size_t at, const char *format, ...)
{
    va_list arguments;

    mistake->at = at;
    va_start(arguments, format);
    vsnprintf(mistake->message, sizeof(mistake->message), format, arguments);
    va_end(arguments);
    return false;
}

static char *copy_printable(const char *text, size_t length)
{
    char *copy = memory_format("%.*s", (int)length, text);

    for (char *tab = copy; (tab = strchr(tab, '\t'));)
        *tab = ' ';
    text_make_printable(copy);
    return copy;
}

void probe_mistake_draw(const char *text, size_t at, struct buffer *lines)
{
    size_t length = strlen(text);

    at = MINIMUM(at, length);
    size_t first = length > SHOWN_SIZE && at > SHOWN_BEFORE ? at - SHOWN_BEFORE : 0;
    size_t last = MINIMUM(first + SHOWN_SIZE, length);
    while (first > 0 && utf8_is_continuation(text[first]))
        first--;
    while (utf8_is_continuation(text[last]))
        last++;

    AUTO_FREE char *before = copy_printable(text + first, at - first);
    AUTO_FREE char *after = copy_printable(text + at, last - at);
    const char *cut = first > 0 ? "..." : "";
    size_t column = strlen(cut);

    for (const char *byte = before; *byte; byte++)
        column += !utf8_is_continuation(*byte);
    buffer_format(lines, "    %s%s%s%s\n    %*s^\n", cut, before, after, last < length ? "..." : "",
                  (int)column, "");
}

void probe_mistake_show(const struct probe_definition *definition,
                        const struct probe_mistake *mistake)
{
    AUTO_BUFFER struct buffer lines = {0};

    probe_mistake_draw(definition->text, mistake->at, &lines);
    log_message("%s: %s", definition->origin, mistake->message);
    fputs(buffer_text(&lines), stderr);
}
