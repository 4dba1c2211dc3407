#include "lib/object/debug_links.h"

#include <lzma.h>

#include "lib/base/buffer.h"
#include "lib/base/file.h"

void debug_links_read(const struct object *object, struct debug_links *links)
{
    struct cursor link = object_section_bytes(object, ".gnu_debuglink", NULL);
    struct cursor shared = object_section_bytes(object, ".gnu_debugaltlink", NULL);

    *links = (struct debug_links){.name = cursor_string(&link)};
    cursor_take(&link, 3 - strlen(links->name) % 4);
    links->checksum = cursor_u32(&link);

    links->shared_path = cursor_string(&shared);
    object_format_build_id(shared, links->shared_build_id);
}

uint32_t debug_links_checksum(const struct object *object)
{
    return lzma_crc32(object->image.next, object->image.left, 0);
}

static int inflate(struct cursor compressed, struct buffer *output)
{
    lzma_stream stream = {.next_in = compressed.next, .avail_in = compressed.left};
    lzma_ret result = lzma_stream_decoder(&stream, OBJECT_INFLATED_SECTION_LIMIT, 0);

    while (result == LZMA_OK && output->count < OBJECT_INFLATED_SECTION_LIMIT) {
        vector_reserve(output, 65536);
        stream.next_out = (uint8_t *)output->items + output->count;
        stream.avail_out = output->capacity - output->count;
        result = lzma_code(&stream, LZMA_FINISH);
        output->count = output->capacity - stream.avail_out;
    }

    lzma_end(&stream);
    return result == LZMA_STREAM_END ? 0 : -EBADMSG;
}

int debug_links_open_embedded(const struct object *object, struct object **embedded)
{
    struct cursor compressed = object_section_bytes(object, ".gnu_debugdata", NULL);
    AUTO_BUFFER struct buffer image = {0};

    int error = compressed.left > 0 ? inflate(compressed, &image) : -ENOENT;
    if (error)
        return error;

    AUTO_CLOSE int file = file_create_sealed("minidebuginfo", image.items, image.count);
    return file < 0 ? file : object_open(file, embedded);
}
