#include "lib/format/format.h"

#include "lib/base/text.h"
#include "lib/format/tree/changes.h"

static void write_table(const struct report *report, struct buffer *output)
{
    (report->base ? changes_write_table : format_write_text)(report, output);
}

static const struct format formats[] = {
    {"pprof", "application/octet-stream", {".pb.gz", ".pprof"}, format_write_pprof},
    {"html", "text/html; charset=utf-8", {".html"}, format_write_html, true},
    {"svg", "image/svg+xml", {".svg"}, format_write_svg},
    {"json", "application/json", {".json"}, format_write_speedscope},
    {"folded", "text/plain; charset=utf-8", {".folded"}, format_write_folded},
    {"text", "text/plain; charset=utf-8", {".txt"}, write_table},
};

const struct format *format_by_name(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

const struct format *format_by_path(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            if (text_ends_with(path, *extension))
                return &formats[i];
        }
    }
    return NULL;
}

const char *format_set_option(void *format, const char *value)
{
    *(const struct format **)format = format_by_name(value);
    return format_by_name(value) ? NULL : FORMAT_NAMES;
}
