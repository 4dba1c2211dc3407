/*
 * The HTTP server, which connects libmicrohttpd to the routes. Each connection has its own thread,
 * so a route may block.
 */
#pragma once

#include "daemon/server/http/access.h"
#include "daemon/server/http/connections.h"
#include "daemon/server/http/exchange.h"

struct http_handler {
    /* Called on the connection's thread. */
    void (*answer)(void *context, struct exchange *exchange);
    void *context;
};

/* Main thread only, apart from the threads that it starts. */
struct http_server {
    int listener;
    struct http_handler handler;
    uid_t starter;
    struct connections connections;
    struct replies replies;

    pthread_mutex_t access_lock;
    struct access access;

    struct MHD_Daemon *daemon;
    /* Those that had earlier certificates, and may still have requests to finish. */
    VECTOR(struct MHD_Daemon *) retired;
};

/* Takes the listening socket. `starter` is the user who started the daemon. */
void http_init(struct http_server *server, int listener, struct http_handler handler,
               uid_t starter);

/* Whether the certificate and the key can be used. Logs any failure. */
int http_check_certificate(const struct access *access);

/* Answers from now on by these rules, which it takes. A failure is logged and changes nothing. */
int http_serve(struct http_server *server, struct access *access);

/* Gives replies that are under way a moment to finish. The handler must have been told to stop. */
void http_stop(struct http_server *server);
