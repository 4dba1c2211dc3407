/* One HTTP request and its reply, as the routes see them. The connection's thread owns it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "daemon/server/http/replies.h"

#define CONTENT_TYPE_TEXT "text/plain; charset=utf-8"

enum http_status {
    HTTP_OK = 200,

    HTTP_BAD_REQUEST = 400,
    HTTP_UNAUTHORIZED = 401,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_METHOD_NOT_ALLOWED = 405,
    HTTP_TOO_MANY_REQUESTS = 429,
    HTTP_UNAVAILABLE = 503,
};

struct parameter {
    const char *name;
    const char *value;
};

/* See viewer.h. */
struct viewer {
    /* Who started the daemon, through sudo or not. */
    uid_t starter;
    /* Otherwise only the processes of `user`, as the notice says. */
    bool sees_all;
    uid_t user;
    char notice[128];
};

struct exchange {
    struct replies *replies;
    int socket;
    struct viewer viewer;
    const char *method;
    const char *path;
    VECTOR(struct parameter) parameters;

    enum http_status status;
    const char *content_type;
    /* Further headers, as terminated names and values in turn. None comes from the request. */
    struct buffer headers;
    /* The part of the body that has not yet been moved to `reply`. */
    struct buffer body;
    struct reply *reply;
    /* Whether the body is not a profile, and so is never refused room. */
    bool is_light;
};

/* Makes the reply one line of plain text. Returns false, so that a check can end with it. */
PRINTF_LIKE(3)
bool exchange_say(struct exchange *exchange, enum http_status status, const char *format, ...);

void exchange_add_header(struct exchange *exchange, const char *name, const char *value);

/* Whether the client has closed its sending side, or the whole connection. */
bool exchange_has_stopped_sending(const struct exchange *exchange);

/* The same, but false for a client on this host that can still read. Of others, we cannot tell. */
bool exchange_is_abandoned(const struct exchange *exchange);

/* Who shares the budget: a local user, or else an address. */
uint64_t exchange_client(const struct exchange *exchange);

/* Moves the body so far into the budget for replies. Fails as reply_append does. */
int exchange_flush(struct exchange *exchange);

void exchange_clear_body(struct exchange *exchange);

/* Makes the reply say that there is no room for its body. Returns false. */
bool exchange_refuse_body(struct exchange *exchange);
