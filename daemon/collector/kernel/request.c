#include "daemon/collector/kernel/request.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/ipc/collector_messages.h"

static void read_list(struct cursor *cursor, uint32_t count, struct number_list *list)
{
    for (uint32_t i = 0; i < count && !cursor->failed; i++)
        vector_push(list, cursor_u32(cursor));
}

static void read_probes(struct cursor *cursor, uint64_t count, struct request *request)
{
    request->launch.program = cursor_string(cursor);
    request->launch.command_path = cursor_string(cursor);
    request->launch.library_path = cursor_string(cursor);
    request->launch.preloads = cursor_string(cursor);

    for (size_t i = 0; i < count && !cursor->failed; i++) {
        const char *text = cursor_string(cursor);

        if (probe_list_add(&request->probes, text, cursor_string(cursor)))
            snprintf(request->probes.items[i].type, PROBE_NAME_SIZE, "%s", cursor_string(cursor));
        else
            cursor_fail(cursor);
    }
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
    request->awaits_exec = header.awaits_exec && header.pid_count == 1;
    request->lets_slices_grow = header.lets_slices_grow;
    request->bounds_inspectors = header.bounds_inspectors;
    request->omits_cause = header.omits_cause;
    request->omits_by = header.omits_by;
    request->measures = header.measures;
    request->window = MAXIMUM(header.window, (uint64_t)(100 * MILLISECOND));
    request->event_count = MINIMUM(header.event_count, (uint32_t)EVENT_LIMIT);
    memcpy(request->events, header.events, sizeof(request->events));
    for (size_t i = 0; i < EVENT_LIMIT; i++)
        request->events[i].name[EVENT_NAME_SIZE - 1] = '\0';

    read_list(&cursor, header.pid_count, &request->pids);
    read_list(&cursor, header.cpu_count, &request->cpus);
    request->image = cursor_string(&cursor);
    request->cgroup = cursor_string(&cursor);

    request->variable_count = MINIMUM(header.variable_count, (uint32_t)VARIABLE_LABEL_LIMIT);
    for (size_t i = 0; i < request->variable_count; i++) {
        request->variables[i] = cursor_string(&cursor);
        request->variable_keys[i] = cursor_string(&cursor);
    }
    if (header.protocol == COLLECTOR_PROTOCOL)
        read_probes(&cursor, header.probe_count, request);

    if (request->message.type != COLLECTOR_START || header.protocol != COLLECTOR_PROTOCOL ||
        cursor.failed || header.rate < 1 || header.rate > SAMPLE_RATE_LIMIT)
        return log_error(-EPROTO, "smolder-collector is from another build; install smolder again");
    return 0;
}

bool request_is_whole_host(const struct request *request)
{
    return request->pids.count == 0 && !*request->image && !*request->cgroup;
}
