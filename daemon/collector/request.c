#include "daemon/collector/request.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/ipc/collector_messages.h"

static void read_list(struct cursor *cursor, uint32_t count, struct number_list *list)
{
    for (uint32_t i = 0; i < count && !cursor->failed; i++)
        vector_push(list, cursor_u32(cursor));
}

int request_receive(struct request *request, int socket)
{
    int error = channel_receive(socket, FOREVER, &request->message);
    if (error)
        return error;

    struct cursor cursor = message_cursor(&request->message);
    struct start_request header = cursor_value(&cursor, struct start_request);

    request->rate = header.rate;
    request->shows_bpf_log = header.shows_bpf_log;
    read_list(&cursor, header.pid_count, &request->pids);
    read_list(&cursor, header.cpu_count, &request->cpus);
    request->image = cursor_string(&cursor);
    request->cgroup = cursor_string(&cursor);

    request->variable_count = MINIMUM(header.variable_count, (uint32_t)VARIABLE_LABEL_LIMIT);
    for (size_t i = 0; i < request->variable_count; i++) {
        request->variables[i] = cursor_string(&cursor);
        request->variable_keys[i] = cursor_string(&cursor);
    }

    if (request->message.type != COLLECTOR_START || header.protocol != COLLECTOR_PROTOCOL ||
        cursor.failed || header.rate < 1 || header.rate > SAMPLE_RATE_LIMIT)
        return log_error(-EPROTO, "smolder-collector is from another build; install smolder again");
    return 0;
}
