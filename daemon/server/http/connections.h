/*
 * Keeps connection slots free for new clients. Past the limit, it closes the connection that has
 * done nothing useful for longest, so that idle or slow clients cannot lock others out. Any thread
 * may call these functions.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/vector.h"

#define CONNECTION_LIMIT 128

/* Requests for profiles take at most QUEUE_LIMIT of these, so that others always find room. */
#define CONNECTION_WORKING_LIMIT 192

/* In the order in which they are given up. */
enum connection_stage {
    CONNECTION_LISTENING,
    CONNECTION_REPLYING,
    CONNECTION_WORKING,
    CONNECTION_CLOSING,
};

struct connection {
    int socket;
    enum connection_stage stage;
};

struct connections {
    pthread_mutex_t lock;
    /* The one that changed its stage longest ago is first. */
    VECTOR(struct connection) all;
};

void connections_add(struct connections *connections, int socket);
void connections_remove(struct connections *connections, int socket);

/* Returns false, and changes nothing, if it would be working beside as many as the limit allows. */
bool connections_set_stage(struct connections *connections, int socket,
                           enum connection_stage stage);

/* Those that are working or replying. */
size_t connections_count_active(struct connections *connections);
