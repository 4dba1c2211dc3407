#include "daemon/inspector/describing.h"

#include <limits.h>

#include "lib/ipc/inspector_messages.h"
#include "lib/ipc/parcel.h"
#include "lib/object/debug_info.h"
#include "lib/object/debug_links.h"

#define NEEDED_LIMIT 1024

static void append_tagged(const struct object *object, int64_t tag, bool is_list,
                          struct buffer *answer)
{
    struct cursor entries = object_section_bytes(object, ".dynamic", NULL);
    struct cursor strings = object_section_bytes(object, ".dynstr", NULL);

    for (int count = 0; entries.left > 0 && count < NEEDED_LIMIT;) {
        Elf64_Dyn entry = cursor_value(&entries, Elf64_Dyn);
        struct cursor text = cursor_at(strings, entry.d_un.d_val);

        if (entry.d_tag != tag)
            continue;
        buffer_format(answer, "%.*s%c", PATH_MAX, cursor_string(&text), is_list ? '\0' : ':');
        count++;
    }
    if (!is_list)
        vector_push(answer, '\0');
}

int describing_list_needs(int socket, const struct message *message)
{
    AUTO_BUFFER struct buffer answer = {0};
    struct object *object = NULL;

    if (object_open(message_descriptor(message), &object) == 0 && object_is_native(object)) {
        buffer_append_string(&answer, object->build_id);
        append_tagged(object, DT_RPATH, false, &answer);
        append_tagged(object, DT_RUNPATH, false, &answer);
        append_tagged(object, DT_NEEDED, true, &answer);
    }
    object_close(object);
    return channel_send(socket, INSPECTOR_LIST_NEEDS, answer.items, answer.count);
}

static void describe(int descriptor, bool wants_checksum, struct buffer *answer)
{
    struct file_description description = {0};
    struct object *object;
    struct debug_links links;

    if (object_open(descriptor, &object)) {
        buffer_append_value(answer, description);
        return;
    }

    debug_links_read(object, &links);
    description = (struct file_description){
        .is_elf = true,
        .has_dwarf = debug_info_is_in(object),
        .has_symbols = object_find_section(object, ".symtab", &(GElf_Shdr){0}) != NULL,
        .link_checksum = links.checksum,
        .checksum = wants_checksum ? debug_links_checksum(object) : 0,
    };

    buffer_append_value(answer, description);
    buffer_append_string(answer, object->build_id);
    buffer_append_string(answer, links.name);
    buffer_append_string(answer, links.shared_build_id);
    buffer_append_string(answer, links.shared_path);
    object_close(object);
}

int describing_serve(int socket, struct message *message)
{
    struct cursor body = message_cursor(message);
    struct describing_job job = cursor_value(&body, struct describing_job);
    AUTO_BUFFER struct buffer answer = {0};

    if (body.failed || message->descriptors.count != 1)
        return -EBADMSG;

    parcel_unwrap(&message->descriptors.items[0]);
    describe(message_descriptor(message), job.wants_checksum, &answer);

    /* Otherwise the build id may be that of a later build. */
    if (!file_identity_holds(message_descriptor(message), &job.identity))
        answer.count = 0;

    message_close_descriptors(message);
    return channel_send(socket, INSPECTOR_DESCRIBED, answer.items, answer.count);
}
