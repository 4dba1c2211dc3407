#include "daemon/server/http/http.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <netinet/tcp.h>

#include "daemon/server/http/listener.h"
#include "lib/base/clock.h"
#include "lib/base/cursor.h"
#include "lib/base/input/secret.h"
#include "lib/base/log.h"

/* The limit that is enforced is in connections.h. This leaves room for those that are closing. */
#define THREAD_LIMIT (4U * CONNECTION_LIMIT)
#define IDLE_SECONDS 30U
#define STOP_PATIENCE SECOND
#define RETRY_SECONDS "5"

/* A body no longer than this is outside the budget, and a longer one is sent in such blocks. */
#define BLOCK_SIZE 32768

/* Otherwise the kernel would keep megabytes for each client that does not read. */
#define UNSENT_LIMIT 131072

/* Pages have a policy of their own as well, for when they are saved. That cannot forbid framing. */
#define CONTENT_POLICY \
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:; " \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"

static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    struct exchange *exchange = context;

    (void)kind;
    if (*name || value)
        vector_push(&exchange->parameters, (struct parameter){name, value ? value : ""});
    return MHD_YES;
}

static ssize_t read_reply(void *reply, uint64_t position, char *bytes, size_t size)
{
    size_t length = reply_read(reply, bytes, size, clock_now());

    (void)position;
    return length > 0 ? (ssize_t)length : MHD_CONTENT_READER_END_OF_STREAM;
}

static void destroy_reply(void *reply)
{
    reply_destroy(reply);
}

static struct MHD_Response *create_response(struct exchange *exchange)
{
    struct MHD_Response *response;
    uint64_t length = 0;

    if ((exchange->reply || exchange->body.count > BLOCK_SIZE) &&
        (exchange_flush(exchange) || reply_finish(exchange->reply, clock_now(), &length)))
        exchange_refuse_body(exchange);

    if (!exchange->reply)
        response = MHD_create_response_from_buffer(exchange->body.count, exchange->body.items,
                                                   MHD_RESPMEM_MUST_COPY);
    else if ((response = MHD_create_response_from_callback(length, BLOCK_SIZE, read_reply,
                                                           exchange->reply, destroy_reply)))
        exchange->reply = NULL;

    exchange_clear_body(exchange);
    return response;
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct exchange *exchange)
{
    struct MHD_Response *response = create_response(exchange);
    AUTO_BUFFER struct buffer headers = exchange->headers;
    if (!response)
        return MHD_NO;

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, exchange->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY);
    for (struct cursor rest = cursor_over(headers.items, headers.count); rest.left > 0;) {
        const char *name = cursor_string(&rest);

        MHD_add_response_header(response, name, cursor_string(&rest));
    }

    /* Without this, `go tool pprof` shows the status but not the reason. */
    if (exchange->status >= HTTP_BAD_REQUEST)
        MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (exchange->status == HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, RETRY_SECONDS);

    enum MHD_Result result = MHD_queue_response(connection, exchange->status, response);
    MHD_destroy_response(response);
    return result;
}

static const char *header_of(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static int socket_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

/* A browser and `go tool pprof` can send it only as a password, with any user's name. */
static bool has_token(struct MHD_Connection *connection, const char *token)
{
    const char *header = header_of(connection, MHD_HTTP_HEADER_AUTHORIZATION);
    if (header && strncasecmp(header, "Bearer ", strlen("Bearer ")) == 0)
        return secret_equals(token, header + strlen("Bearer "));

    char *password = NULL;
    char *user = MHD_basic_auth_get_username_password(connection, &password);
    bool matches = password && secret_equals(token, password);

    MHD_free(user);
    MHD_free(password);
    return matches;
}

static bool admit(struct http_server *server, struct MHD_Connection *connection,
                  struct exchange *exchange)
{
    bool is_health_check = strcmp(exchange->path, "/healthz") == 0;

    pthread_mutex_lock(&server->access_lock);
    const struct access *access = &server->access;
    bool knows_host = access_allows_host(access, header_of(connection, MHD_HTTP_HEADER_HOST));
    bool is_known = !access->token || is_health_check || has_token(connection, access->token);
    exchange->viewer.sees_all = access->token || access->is_open;
    pthread_mutex_unlock(&server->access_lock);

    if (!knows_host)
        return exchange_say(
            exchange, HTTP_FORBIDDEN,
            "Host: expected localhost or this host's address; add a name with --allow-host");
    if (!is_known) {
        /* Chromium reads only one challenge from each line. */
        exchange_add_header(exchange, "WWW-Authenticate", "Basic realm=\"smolder\"");
        exchange_add_header(exchange, "WWW-Authenticate", "Bearer realm=\"smolder\"");
        return exchange_say(
            exchange, HTTP_UNAUTHORIZED,
            "Authorization: expected the token, as a bearer token or as a password");
    }
    return connections_set_stage(&server->connections, exchange->socket, CONNECTION_WORKING) ||
           is_health_check ||
           exchange_say(exchange, HTTP_TOO_MANY_REQUESTS,
                        "%d requests are being answered; try again later",
                        CONNECTION_WORKING_LIMIT);
}

static enum MHD_Result answer(struct http_server *server, struct MHD_Connection *connection,
                              const char *method, const char *path)
{
    struct exchange exchange = {
        .replies = &server->replies,
        .socket = socket_of(connection),
        .viewer.starter = server->starter,
        .method = method,
        .path = path,
        .status = HTTP_OK,
    };

    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &exchange);
    if (admit(server, connection, &exchange))
        server->handler.answer(server->handler.context, &exchange);

    vector_deinit(&exchange.parameters);
    connections_set_stage(&server->connections, exchange.socket, CONNECTION_REPLYING);
    return send_reply(connection, &exchange);
}

/* Called first for the headers, then for each part of a body, and then once more to answer. */
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_size, void **request)
{
    (void)version;
    (void)upload;
    if (!*request || *upload_size > 0) {
        *request = server;
        *upload_size = 0;
        return MHD_YES;
    }
    return answer(server, connection, method, path);
}

static void complete(void *context, struct MHD_Connection *connection, void **request,
                     enum MHD_RequestTerminationCode reason)
{
    struct http_server *server = context;

    (void)request;
    (void)reason;
    connections_set_stage(&server->connections, socket_of(connection), CONNECTION_LISTENING);
}

static void follow_connection(void *context, struct MHD_Connection *connection, void **unused,
                              enum MHD_ConnectionNotificationCode event)
{
    struct http_server *server = context;
    int socket = socket_of(connection);

    (void)unused;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){UNSENT_LIMIT}, sizeof(int));
        connections_add(&server->connections, socket);
    } else {
        connections_remove(&server->connections, socket);
    }
}

/* Takes the listener. With -1 it has none, and only loads the certificate. */
static struct MHD_Daemon *start_daemon(struct http_server *server, const struct access *access,
                                       int listener)
{
    bool has_tls = access->certificate.count > 0;
    unsigned flags = MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC |
                     (has_tls ? MHD_USE_TLS : 0) | (listener < 0 ? MHD_USE_NO_LISTEN_SOCKET : 0);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener},
        {MHD_OPTION_CONNECTION_LIMIT, THREAD_LIMIT},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS},
        {has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, access->certificate.items},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, access->key.items},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END},
    };

    return MHD_start_daemon(flags, 0, NULL, NULL, handle, server, MHD_OPTION_ARRAY,
                            &options[listener < 0], MHD_OPTION_NOTIFY_COMPLETED, complete, server,
                            MHD_OPTION_NOTIFY_CONNECTION, follow_connection, server,
                            MHD_OPTION_END);
}

int http_check_certificate(const struct access *access)
{
    if (access->certificate.count == 0)
        return 0;

    struct MHD_Daemon *daemon = start_daemon(NULL, access, -1);
    if (!daemon)
        return log_error(
            -EINVAL,
            "--tls-cert and --tls-key must be a certificate and its own key, with no passphrase");
    MHD_stop_daemon(daemon);
    return 0;
}

void http_init(struct http_server *server, int listener, struct http_handler handler, uid_t starter)
{
    *server = (struct http_server){listener, handler, starter,
                                   .connections.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .access_lock = PTHREAD_MUTEX_INITIALIZER};
    replies_init(&server->replies);
}

static bool has_same_text(const struct buffer *left, const struct buffer *right)
{
    return left->count == right->count &&
           (left->count == 0 || memcmp(left->items, right->items, left->count) == 0);
}

/* A certificate cannot be changed, so a new daemon takes over the listener. */
static int replace_daemon(struct http_server *server, const struct access *access)
{
    int listener = fcntl(server->listener, F_DUPFD_CLOEXEC, 0);
    struct MHD_Daemon *daemon = listener < 0 ? NULL : start_daemon(server, access, listener);
    if (!daemon)
        return log_error(-EIO, "cannot start the HTTP server: %m");

    for (size_t i = server->retired.count; i-- > 0;) {
        if (MHD_get_daemon_info(server->retired.items[i], MHD_DAEMON_INFO_CURRENT_CONNECTIONS)
                ->num_connections == 0) {
            MHD_stop_daemon(server->retired.items[i]);
            vector_remove(&server->retired, i, 1);
        }
    }
    if (server->daemon) {
        close(MHD_quiesce_daemon(server->daemon));
        vector_push(&server->retired, server->daemon);
    }
    server->daemon = daemon;
    return 0;
}

static void swap_access(struct http_server *server, struct access *access)
{
    pthread_mutex_lock(&server->access_lock);
    struct access old = server->access;
    server->access = *access;
    *access = old;
    pthread_mutex_unlock(&server->access_lock);
}

int http_serve(struct http_server *server, struct access *access)
{
    bool is_same = server->daemon &&
                   has_same_text(&access->certificate, &server->access.certificate) &&
                   has_same_text(&access->key, &server->access.key);

    /* The rules come first, so that no request is ever answered without them. */
    swap_access(server, access);
    int error = is_same ? 0 : replace_daemon(server, &server->access);
    if (error)
        swap_access(server, access);
    access_deinit(access);
    return error;
}

void http_stop(struct http_server *server)
{
    uint64_t deadline = clock_now() + STOP_PATIENCE;

    while (connections_count_active(&server->connections) > 0 && clock_now() < deadline)
        usleep(2000);
    vector_for_each(&server->retired, daemon)
        MHD_stop_daemon(*daemon);
    vector_deinit(&server->retired);
    if (server->daemon)
        MHD_stop_daemon(server->daemon);

    cleanup_descriptor(&server->listener);
    access_deinit(&server->access);
    vector_deinit(&server->connections.all);
    replies_deinit(&server->replies);
}
