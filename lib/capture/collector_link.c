#include "lib/capture/collector_link.h"

#include "lib/base/clock.h"
#include "lib/ipc/channel.h"

void open_file_close(struct open_file *file)
{
    cleanup_descriptor(&file->descriptor);
}

static struct open_file ask(int collector, uint32_t type, const void *body, size_t size)
{
    AUTO_MESSAGE struct message answer = {0};

    if (channel_send(collector, type, body, size) || channel_receive(collector, FOREVER, &answer) ||
        answer.type != type || message_descriptor(&answer) < 0)
        return NO_OPEN_FILE;

    struct cursor cursor = message_cursor(&answer);
    struct open_file file = {TAKE_DESCRIPTOR(answer.descriptors.items[0]),
                             cursor_value(&cursor, struct opened_file)};
    file.about.service[sizeof(file.about.service) - 1] = '\0';
    return file;
}

struct open_file collector_open_file(int collector, uint32_t handle)
{
    return ask(collector, COLLECTOR_OPEN_FILE, &handle, sizeof(handle));
}

struct open_file collector_open_debug_file(int collector, uint32_t handle, const char *path)
{
    AUTO_BUFFER struct buffer body = {0};

    buffer_append_value(&body, handle);
    buffer_append_string(&body, path);
    return ask(collector, COLLECTOR_OPEN_DEBUG_FILE, body.items, body.count);
}

int collector_start_inspector(int collector, struct inspector_place place)
{
    int socket = ask(collector, COLLECTOR_NEW_INSPECTOR, &place, sizeof(place)).descriptor;

    return socket < 0 ? -ECHILD : socket;
}

bool collector_check_file(int collector, struct inspector_place place, uint32_t handle)
{
    struct stalled_file stalled = {place, handle};
    AUTO_MESSAGE struct message answer = {0};

    return !channel_send(collector, COLLECTOR_CHECK_FILE, &stalled, sizeof(stalled)) &&
           !channel_receive(collector, FOREVER, &answer) && answer.type == COLLECTOR_CHECK_FILE &&
           answer.body.count > 0;
}

void collector_report_changed(int collector, uint32_t handle)
{
    channel_send(collector, COLLECTOR_FILE_CHANGED, &handle, sizeof(handle));
}
