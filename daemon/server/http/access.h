/*
 * The server's access rules: its token, the host names that it accepts, and its TLS certificate.
 * They do not change once loaded, so any thread may read them.
 */
#pragma once

#include "daemon/server/http/listener.h"
#include "lib/base/buffer.h"

#define ACCESS_HOST_LIMIT 16

struct access_settings {
    const char *token_file;
    bool is_open;
    size_t host_count;
    const char *hosts[ACCESS_HOST_LIMIT];
    const char *certificate_file;
    const char *key_file;
};

struct access {
    /* NULL if none is needed. */
    char *token;
    /* Otherwise a request with no token sees what its local user may. */
    bool is_open;
    bool checks_host;
    bool is_public;
    /* Names beside localhost, each with its terminator. */
    struct buffer hosts;
    /* PEM, or empty without TLS. */
    struct buffer certificate;
    struct buffer key;
};

/* An option setter for the whole settings. */
const char *access_set_host_option(void *settings, const char *value);

/* Fills a zeroed one from the files. Logs any failure. */
int access_load(struct access *access, const struct access_settings *settings,
                const struct listen_address *address);
void access_deinit(struct access *access);

/* A web page can point its own name at this host, but cannot change the Host that it sends. */
bool access_allows_host(const struct access *access, const char *header);
