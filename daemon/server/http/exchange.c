#include "daemon/server/http/exchange.h"

#include <poll.h>
#include <stdarg.h>

bool exchange_say(struct exchange *exchange, enum http_status status, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    exchange->status = status;
    exchange->content_type = CONTENT_TYPE_TEXT;
    exchange->body.count = 0;
    buffer_append_printable(&exchange->body, line);
    vector_push(&exchange->body, '\n');
    return false;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    buffer_append_string(&exchange->headers, name);
    buffer_append_string(&exchange->headers, value);
}

bool exchange_is_abandoned(const struct exchange *exchange)
{
    return poll(&(struct pollfd){.fd = exchange->socket, .events = POLLRDHUP}, 1, 0) > 0;
}
