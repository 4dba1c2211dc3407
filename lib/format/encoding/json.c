#include "lib/format/encoding/json.h"

#include "lib/base/text.h"

static int append_escaped(const char *text, size_t size, void *output)
{
    for (const char *bracket; (bracket = memchr(text, '<', size));) {
        buffer_append(output, text, (size_t)(bracket - text));
        buffer_append_text(output, "\\u003c");
        size -= (size_t)(bracket - text) + 1;
        text = bracket + 1;
    }
    buffer_append(output, text, size);
    return 0;
}

void json_append(struct buffer *output, json_t *value, size_t flags)
{
    json_dump_callback(value, append_escaped, output, JSON_COMPACT | JSON_ENCODE_ANY | flags);
    json_decref(value);
}

json_t *json_text(const char *text)
{
    AUTO_FREE char *clean = memory_copy_string(text);

    text_make_utf8(clean);
    return json_string_nocheck(clean);
}
