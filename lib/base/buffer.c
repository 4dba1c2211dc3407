#include "lib/base/buffer.h"

#include <stdarg.h>

#include "lib/base/text.h"

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    vector_append(buffer, bytes, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_string(struct buffer *buffer, const char *text)
{
    if (text)
        buffer_append_text(buffer, text);
    vector_push(buffer, '\0');
}

void buffer_append_printable(struct buffer *buffer, const char *text)
{
    size_t start = buffer->count;

    buffer_append_text(buffer, text);
    text_make_printable(buffer_text(buffer) + start);
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    size_t room = 64;

    for (;;) {
        va_list arguments;

        vector_reserve(buffer, room);
        room = buffer->capacity - buffer->count;

        va_start(arguments, format);
        int length = vsnprintf(buffer->items + buffer->count, room, format, arguments);
        va_end(arguments);

        if (length < 0)
            return;
        if ((size_t)length < room) {
            buffer->count += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

char *buffer_text(struct buffer *buffer)
{
    vector_reserve(buffer, 1);
    buffer->items[buffer->count] = '\0';
    return buffer->items;
}
