#include "daemon/server/http.h"

#include <microhttpd.h>

#include "daemon/server/listener.h"
#include "daemon/server/routes.h"
#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/log.h"

#define CONNECTION_LIMIT 128U
#define IDLE_SECONDS 30U
#define STOP_PATIENCE SECOND

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    struct exchange *exchange = context;

    (void)kind;
    if (*name || value)
        vector_push(&exchange->parameters, (struct parameter){name, value ? value : ""});
    return MHD_YES;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct exchange *exchange)
{
    AUTO_BUFFER struct buffer headers = exchange->headers;
    char *body = buffer_text(&exchange->body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(exchange->body.count, body, MHD_RESPMEM_MUST_FREE);
    if (!response) {
        free(body);
        return MHD_NO;
    }

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, exchange->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    for (struct cursor rest = cursor_over(headers.items, headers.count); rest.left > 0;) {
        const char *name = cursor_string(&rest);

        MHD_add_response_header(response, name, cursor_string(&rest));
    }

    /* Without this, `go tool pprof` shows the status but not the reason. */
    if (exchange->status >= HTTP_BAD_REQUEST)
        MHD_add_response_header(response, "X-Go-Pprof", "1");

    enum MHD_Result result = MHD_queue_response(connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result answer(const struct http_server *server, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    const char *host =
        MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    struct exchange exchange = {
        .feed = server->feed,
        .socket =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .method = method,
        .path = path,
        .status = HTTP_OK,
    };

    /* A web page can point its own name at loopback, but cannot change the Host that it sends. */
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &exchange);
    if (server->checks_host && host && !listener_is_loopback_host(host))
        exchange_say(&exchange, HTTP_FORBIDDEN, "Host: expected localhost or a loopback address");
    else
        routes_answer(&exchange);

    vector_deinit(&exchange.parameters);
    return send_reply(connection, &exchange);
}

/* Called first for the headers, then for each part of a body, and then once more to answer. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    struct http_server *server = context;

    (void)version;
    (void)upload;
    if (!*request) {
        *request = server;
        server->active_requests++;
        return MHD_YES;
    }
    if (*upload_size > 0) {
        *upload_size = 0;
        return MHD_YES;
    }
    return answer(server, connection, method, path);
}

static void complete(void *context, struct MHD_Connection *connection, void **request,
                     enum MHD_RequestTerminationCode reason)
{
    struct http_server *server = context;

    (void)connection;
    (void)reason;
    if (TAKE(*request))
        server->active_requests--;
}

int http_start(struct http_server *server, int listener, bool is_tcp, struct feed *feed)
{
    server->feed = feed;
    server->checks_host = is_tcp;
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        handle, server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_CONNECTION_LIMIT,
        CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_NOTIFY_COMPLETED,
        complete, server, MHD_OPTION_END);

    return server->daemon ? 0 : log_error(-EIO, "cannot start the HTTP server: %m");
}

void http_stop(struct http_server *server)
{
    uint64_t deadline = clock_now() + STOP_PATIENCE;

    while (server->active_requests > 0 && clock_now() < deadline)
        usleep(2000);
    MHD_stop_daemon(server->daemon);
}
