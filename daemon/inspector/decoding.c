#include "daemon/inspector/decoding.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/runtime/reader.h"

static void append_decoded(struct buffer *answer, struct function_record record,
                           struct cursor bytes)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};

    runtime_decode(record.runtime, bytes, &function);
    struct decoded_function header = {record.key, function.first_line, function.is_hidden,
                                      function.lines.count};

    buffer_append_value(answer, header);
    buffer_append_string(answer, buffer_text(&function.name));
    buffer_append_string(answer, buffer_text(&function.file));
    buffer_append(answer, function.lines.items, function.lines.count * sizeof(struct runtime_line));
}

int decoding_serve(int socket, const struct message *job)
{
    AUTO_BUFFER struct buffer answer = {0};

    for (struct cursor body = message_cursor(job); body.left > 0;) {
        struct function_record record = cursor_value(&body, struct function_record);

        append_decoded(&answer, record, cursor_split(&body, record.size));
    }
    return channel_send(socket, INSPECTOR_DECODE, answer.items, answer.count);
}
