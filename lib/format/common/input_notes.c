#include "lib/format/common/input_notes.h"

#include <stdarg.h>

bool input_refuse(struct input *input, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    buffer_append_text(&input->problem, line);
    return false;
}

void input_deinit(struct input *input)
{
    vector_deinit(&input->gaps);
    vector_deinit(&input->problem);
}
