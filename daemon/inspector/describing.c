#include "daemon/inspector/describing.h"

#include "lib/ipc/inspector_messages.h"
#include "lib/object/debug_info.h"
#include "lib/object/debug_links.h"

int describing_serve(int socket, const struct message *message)
{
    struct cursor body = message_cursor(message);
    bool wants_checksum = cursor_u8(&body);
    struct object *object;
    struct debug_links links;

    if (object_open(message_descriptor(message), &object))
        return channel_send(socket, INSPECTOR_DESCRIBED, NULL, 0);

    debug_links_read(object, &links);
    struct file_description description = {
        .has_dwarf = debug_info_is_in(object),
        .has_symbols = object_find_section(object, ".symtab", &(GElf_Shdr){0}) != NULL,
        .link_checksum = links.checksum,
        .checksum = wants_checksum ? debug_links_checksum(object) : 0,
    };

    AUTO_BUFFER struct buffer answer = {0};
    buffer_append_value(&answer, description);
    buffer_append_string(&answer, object->build_id);
    buffer_append_string(&answer, links.name);
    buffer_append_string(&answer, links.shared_build_id);
    buffer_append_string(&answer, links.shared_path);
    object_close(object);
    return channel_send(socket, INSPECTOR_DESCRIBED, answer.items, answer.count);
}
