#include "lib/format/format.h"

#include "lib/base/text.h"

#define ROW(...) {__VA_ARGS__},

static const struct format formats[] = {FORMATS(ROW, ROW, ROW)};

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
        AUTO_FREE char *extensions = memory_copy_string(formats[i].extensions);

        for (char *rest = extensions, *extension; (extension = strtok_r(rest, ", ", &rest));) {
            if (text_ends_with(path, extension))
                return &formats[i];
        }
    }
    return NULL;
}

char *format_usual_extension(const struct format *format)
{
    return memory_format("%.*s", (int)strcspn(format->extensions, ","), format->extensions);
}

const char *format_set_option(void *format, const char *value)
{
    *(const struct format **)format = format_by_name(value);
    return format_by_name(value) ? NULL : FORMAT_NAMES;
}

bool format_would_exceed(const struct format *format, const struct report *report, double limit)
{
    return format->estimate_size && format->estimate_size(report) > limit;
}
