/*
 * The HTTP client through which an exporter talks to one server. One thread at a time may use it.
 */
#pragma once

#include <stdatomic.h>

#include "lib/base/buffer.h"
#include "lib/push/answer.h"

/* Each is NULL unless given. */
struct push_settings {
    const char *url;
    const char *tenant;
    const char *user;
    const char *password_file;
    const char *token_file;
    const char *ca_file;
    const char *proxy;
};

/* One kind of request. */
struct push_method {
    const char *path;
    const char *content_type;
    long seconds;
    /* The rest of a longer reply is dropped. */
    size_t reply_limit;
};

struct push_client;

/* Option setters for the members of push_settings. */
const char *push_set_url_option(void *url, const char *value);
const char *push_set_proxy_option(void *proxy, const char *value);
const char *push_set_word_option(void *word, const char *value);

/*
 * Reads the files, and keeps nothing of the settings. The URL may end in `path`, which is that of a
 * push. Logs any failure.
 */
int push_client_create(const struct push_settings *settings, const char *path,
                       struct push_client **client);
void push_client_destroy(struct push_client *client);

/* For every request from now on. */
void push_client_add_header(struct push_client *client, const char *name, const char *value);

/*
 * Gives up, within a second, once the monotonic clock has passed `*deadline`. The outcome is
 * PUSH_FAILED until the caller has classified the answer.
 */
struct push_answer push_client_post(struct push_client *client, const struct push_method *method,
                                    const struct buffer *body, const atomic_ullong *deadline);
