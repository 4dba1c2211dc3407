#include "lib/trace/json_line.h"

#include <inttypes.h>
#include <math.h>

#include "lib/base/text.h"

static bool is_plain(char character)
{
    return character >= ' ' && character <= '~' && character != '"' && character != '\\';
}

static void append_escaped(struct buffer *line, const char *text)
{
    AUTO_FREE char *clean = memory_copy_string(text);

    text_make_utf8(clean);
    for (const uint8_t *next = (const uint8_t *)clean; *next; next++) {
        bool is_c1_control = next[0] == 0xc2 && next[1] < 0xa0;

        if (is_c1_control || *next < ' ' || *next == 0x7f)
            buffer_format(line, "\\u%04x", is_c1_control ? *++next : *next);
        else if (*next == '"' || *next == '\\')
            buffer_format(line, "\\%c", *next);
        else
            vector_push(line, (char)*next);
    }
}

static void append_quoted(struct buffer *line, const char *text)
{
    size_t length = 0;

    while (is_plain(text[length]))
        length++;

    vector_reserve(line, length + 1);
    line->items[line->count] = '"';
    memcpy(line->items + line->count + 1, text, length);
    line->count += length + 1;
    if (text[length])
        append_escaped(line, text + length);
    vector_push(line, '"');
}

static void append_key(struct buffer *line, const char *key)
{
    const char *last = line->count > 0 ? &line->items[line->count - 1] : "{";

    if (*last != '{' && *last != '[')
        vector_push(line, ',');
    if (key) {
        append_quoted(line, key);
        vector_push(line, ':');
    }
}

void json_line_text(struct buffer *line, const char *key, const char *text)
{
    append_key(line, key);
    append_quoted(line, text);
}

static void append_digits(struct buffer *line, uint64_t number)
{
    char digits[20];
    size_t first = sizeof(digits);

    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    buffer_append(line, digits + first, sizeof(digits) - first);
}

void json_line_unsigned(struct buffer *line, const char *key, uint64_t number)
{
    append_key(line, key);
    append_digits(line, number);
}

void json_line_signed(struct buffer *line, const char *key, int64_t number)
{
    append_key(line, key);
    if (number < 0)
        vector_push(line, '-');
    append_digits(line, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

void json_line_real(struct buffer *line, const char *key, double number)
{
    append_key(line, key);
    if (isfinite(number))
        buffer_format(line, "%.15g", number);
    else
        buffer_append_text(line, "null");
}

void json_line_raw(struct buffer *line, const char *key, const char *text)
{
    append_key(line, key);
    buffer_append_text(line, text);
}

void json_line_arguments(struct buffer *line, struct cursor arguments)
{
    struct trace_argument argument;

    json_line_raw(line, "args", "{");
    while (trace_argument_next(&arguments, &argument)) {
        if (argument.type == TRACE_ARGUMENT_SIGNED) {
            json_line_signed(line, argument.name, (int64_t)argument.number);
        } else if (argument.type == TRACE_ARGUMENT_UNSIGNED) {
            json_line_unsigned(line, argument.name, argument.number);
        } else if (argument.type == TRACE_ARGUMENT_STRING) {
            json_line_text(line, argument.name, argument.text);
        } else if (argument.type == TRACE_ARGUMENT_POINTER) {
            append_key(line, argument.name);
            buffer_format(line, "\"0x%" PRIx64 "\"", argument.number);
        } else {
            json_line_raw(line, argument.name, "null");
        }
    }
    vector_push(line, '}');
}
