/* Joins libmicrohttpd to the routes. Each connection has a thread, so a route may simply wait. */
#pragma once

#include "daemon/server/feed.h"

struct http_server {
    struct MHD_Daemon *daemon;
    struct feed *feed;
    bool checks_host;
    atomic_uint active_requests;
};

/* Takes the listening socket. Logs any failure. */
int http_start(struct http_server *server, int listener, bool is_tcp, struct feed *feed);

/* Gives replies that are under way a moment to finish. The feed must have ended. */
void http_stop(struct http_server *server);
