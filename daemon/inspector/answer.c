#include "daemon/inspector/answer.h"

#include "lib/object/debug_info.h"
#include "lib/object/demangle.h"
#include "lib/runtime/reader.h"

static void append_path(struct buffer *answer, const struct source_frame *frame)
{
    if (frame->file && frame->file[0] != '/' && frame->directory) {
        if (frame->directory[0] != '/' && frame->root && frame->root[0] == '/')
            buffer_format(answer, "%s/", frame->root);
        buffer_format(answer, "%s/", frame->directory);
    }
    buffer_append_string(answer, frame->file);
}

static void append_readable_name(struct buffer *answer, const struct source_frame *frame)
{
    size_t start = answer->count;

    if (demangle(frame->name, answer))
        return;

    size_t length = answer->count - start;
    if (debug_info_spell(frame, answer))
        vector_remove(answer, start, length);
}

static void append_frame(struct buffer *answer, const struct source_frame *frame)
{
    struct named_symbol symbol = {frame->line, frame->start_line};

    buffer_append_value(answer, symbol);
    size_t readable = answer->count;
    append_readable_name(answer, frame);
    vector_push(answer, '\0');
    buffer_append_string(answer,
                         strcmp(answer->items + readable, frame->name) != 0 ? frame->name : NULL);

    append_path(answer, frame);
}

static bool is_hidden(const struct source_frame *frames, size_t index, size_t count)
{
    return index + 1 < count && runtime_hides_inlined(frames[index].name);
}

void answer_append(struct buffer *answer, struct named_address address,
                   const struct source_frame *frames, size_t count)
{
    for (size_t i = 0; i < count; i++)
        address.symbol_count += !is_hidden(frames, i, count);
    buffer_append_value(answer, address);

    for (size_t i = count; i-- > 0;) {
        if (!is_hidden(frames, i, count))
            append_frame(answer, &frames[i]);
    }
}

void answer_append_name(struct buffer *answer, const char *name, bool is_unread)
{
    struct named_address address = {
        .symbol_count = name != NULL, .is_provisional = true, .is_unread = is_unread};
    struct named_symbol symbol = {0};

    buffer_append_value(answer, address);
    if (!name)
        return;

    buffer_append_value(answer, symbol);
    buffer_append_string(answer, name);
    buffer_append_string(answer, NULL);
    buffer_append_string(answer, NULL);
}
