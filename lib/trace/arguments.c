#include "lib/trace/arguments.h"

void trace_argument_append(struct buffer *data, const struct trace_argument *argument)
{
    uint8_t type = (uint8_t)argument->type;

    buffer_append_value(data, type);
    buffer_append_string(data, argument->name);
    if (type == TRACE_ARGUMENT_STRING)
        buffer_append_string(data, argument->text);
    else if (type != TRACE_ARGUMENT_UNREADABLE)
        buffer_append_value(data, argument->number);
}

bool trace_argument_next(struct cursor *data, struct trace_argument *argument)
{
    if (data->left == 0)
        return false;

    *argument = (struct trace_argument){.type = cursor_u8(data), .text = ""};
    argument->name = cursor_string(data);
    if (argument->type >= TRACE_ARGUMENT_TYPE_COUNT)
        cursor_fail(data);
    else if (argument->type == TRACE_ARGUMENT_STRING)
        argument->text = cursor_string(data);
    else if (argument->type != TRACE_ARGUMENT_UNREADABLE)
        argument->number = cursor_u64(data);
    return !data->failed;
}

bool trace_argument_find(struct cursor arguments, const char *name, size_t length,
                         struct trace_argument *argument)
{
    while (trace_argument_next(&arguments, argument)) {
        if (strncmp(argument->name, name, length) == 0 && argument->name[length] == '\0')
            return true;
    }
    return false;
}
