/* The socket that smolderd listens on. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <sys/un.h>

struct listen_address {
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    };
};

/* An option setter for a struct listen_address. */
const char *listener_parse_address(void *address, const char *value);

/* Returns the listening socket, and replaces a port of 0 with the one given. Logs any failure. */
int listener_open(struct listen_address *address);

/* "127.0.0.1:4510" or "unix:PATH", for the caller to free. */
char *listener_describe(const struct listen_address *address);

/* Whether "HOST" or "HOST:PORT" is a name or address of this machine's loopback. */
bool listener_is_loopback_host(const char *authority);
