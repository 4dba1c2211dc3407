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
    struct opened_file opened = cursor_value(&cursor, struct opened_file);
    return (struct open_file){TAKE_DESCRIPTOR(answer.descriptors.items[0]), opened.identity,
                              opened.has_own_root};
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

int collector_start_inspector(int collector, enum inspector_role role)
{
    uint32_t number = role;
    int socket = ask(collector, COLLECTOR_NEW_INSPECTOR, &number, sizeof(number)).descriptor;

    return socket < 0 ? -ECHILD : socket;
}

void collector_report_changed(int collector, uint32_t handle)
{
    channel_send(collector, COLLECTOR_FILE_CHANGED, &handle, sizeof(handle));
}
