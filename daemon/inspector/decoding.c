#include "daemon/inspector/decoding.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/runtime/reader.h"

static void append_decoded(struct buffer *answer, struct function_record record,
                           struct cursor bytes)
{
    CLEANUP(runtime_function_deinit) struct runtime_function function = {0};

    runtime_decode(record.runtime, bytes, &function);
    runtime_function_encode(&function, record.key, answer);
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
