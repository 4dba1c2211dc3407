#include "daemon/server/http/exchange.h"

#include <poll.h>
#include <stdarg.h>

#include "daemon/server/http/peer.h"

bool exchange_say(struct exchange *exchange, enum http_status status, const char *format, ...)
{
    char line[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);

    exchange->status = status;
    exchange->content_type = CONTENT_TYPE_TEXT;
    exchange_clear_body(exchange);
    buffer_append_printable(&exchange->body, line);
    vector_push(&exchange->body, '\n');
    return false;
}

void exchange_add_header(struct exchange *exchange, const char *name, const char *value)
{
    buffer_append_string(&exchange->headers, name);
    buffer_append_string(&exchange->headers, value);
}

bool exchange_has_stopped_sending(const struct exchange *exchange)
{
    return poll(&(struct pollfd){.fd = exchange->socket, .events = POLLRDHUP}, 1, 0) > 0;
}

bool exchange_is_abandoned(const struct exchange *exchange)
{
    uid_t user;

    /* A closed Unix socket gives POLLHUP, and a closed TCP socket has no user. */
    return exchange_has_stopped_sending(exchange) &&
           (poll(&(struct pollfd){.fd = exchange->socket}, 1, 0) > 0 ||
            peer_find_user(exchange->socket, &user) != 0);
}

uint64_t exchange_client(const struct exchange *exchange)
{
    return peer_identify(exchange->socket);
}

int exchange_flush(struct exchange *exchange)
{
    struct buffer *body = &exchange->body;

    if (!exchange->reply)
        exchange->reply = reply_create(exchange->replies, exchange_client(exchange),
                                       exchange->socket, exchange->is_light);

    int error = reply_append(exchange->reply, body->items, body->count, clock_now());
    body->count = 0;
    return error;
}

void exchange_clear_body(struct exchange *exchange)
{
    reply_destroy(TAKE(exchange->reply));
    vector_deinit(&exchange->body);
}

bool exchange_refuse_body(struct exchange *exchange)
{
    exchange->headers.count = 0;
    return exchange_say(
        exchange, HTTP_TOO_MANY_REQUESTS,
        "too many replies are waiting for other clients to read them; try again later");
}
