/* Sends pushes and queries to one Pyroscope server. One thread at a time uses it. */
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

struct push_client;

/* Option setters for the members of push_settings. */
const char *push_set_url_option(void *url, const char *value);
const char *push_set_proxy_option(void *proxy, const char *value);
const char *push_set_word_option(void *word, const char *value);

/* Reads the files, and keeps nothing of the settings. Logs any failure. */
int push_client_create(const struct push_settings *settings, struct push_client **client);
void push_client_destroy(struct push_client *client);

/* Gives up, within a second, once the monotonic clock has passed `*deadline`. */
struct push_answer push_client_send(struct push_client *client, const struct buffer *body,
                                    const atomic_ullong *deadline);

/*
 * Likewise calls a method of the query API. PUSH_ACCEPTED means that the reply is a JSON object,
 * and PUSH_REJECTED that this URL or these credentials allow no such query.
 */
struct push_answer push_client_query(struct push_client *client, const char *path,
                                     const json_t *query, const atomic_ullong *deadline);
