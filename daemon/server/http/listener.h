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

/* Option setters for a struct listen_address and a mode_t. */
const char *listener_set_mode_option(void *mode, const char *value);
const char *listener_set_address_option(void *address, const char *value);

/* Whether other machines may reach it. */
bool listener_is_public(const struct listen_address *address);

/*
 * Returns the listening socket, and replaces a port of 0 with the one given. A Unix socket gets the
 * mode, and if we are root, the group. Call it before any thread starts. Logs any failure.
 */
int listener_open(struct listen_address *address, mode_t mode, gid_t group);

/* "127.0.0.1:4510" or "unix:PATH", for the caller to free. */
char *listener_describe(const struct listen_address *address);

/* Reads "HOST" or "HOST:PORT", and fails unless the host is an IP address or localhost. */
bool listener_parse_host(const char *authority, struct listen_address *address);

/* The length of the host in "HOST:PORT" or "[HOST]:PORT". */
size_t listener_host_length(const char *authority);
