#include "daemon/server/http/connections.h"

#include <sys/socket.h>

static size_t count_in(const struct connections *connections, enum connection_stage stage)
{
    size_t count = 0;

    vector_for_each(&connections->all, connection)
        count += connection->stage == stage;
    return count;
}

static void make_room(struct connections *connections)
{
    struct connection *victim = NULL;

    vector_for_each(&connections->all, connection) {
        if (connection->stage < CONNECTION_WORKING &&
            (!victim || connection->stage < victim->stage))
            victim = connection;
    }
    if (victim) {
        shutdown(victim->socket, SHUT_RDWR);
        victim->stage = CONNECTION_CLOSING;
    }
}

void connections_add(struct connections *connections, int socket)
{
    pthread_mutex_lock(&connections->lock);

    /* Those that work have their own limit, so a crowd of them does not squeeze out a scraper. */
    if (count_in(connections, CONNECTION_LISTENING) + count_in(connections, CONNECTION_REPLYING) >=
        CONNECTION_LIMIT)
        make_room(connections);
    vector_push(&connections->all, (struct connection){socket});
    pthread_mutex_unlock(&connections->lock);
}

/* Returns whether it was there. */
static bool take_out(struct connections *connections, int socket, bool takes_closing)
{
    vector_for_each(&connections->all, connection) {
        if (connection->socket == socket &&
            (takes_closing || connection->stage != CONNECTION_CLOSING)) {
            vector_remove(&connections->all, (size_t)(connection - connections->all.items), 1);
            return true;
        }
    }
    return false;
}

void connections_remove(struct connections *connections, int socket)
{
    pthread_mutex_lock(&connections->lock);
    take_out(connections, socket, true);
    pthread_mutex_unlock(&connections->lock);
}

bool connections_set_stage(struct connections *connections, int socket, enum connection_stage stage)
{
    pthread_mutex_lock(&connections->lock);
    bool has_room =
        stage != CONNECTION_WORKING || count_in(connections, stage) < CONNECTION_WORKING_LIMIT;
    if (has_room && take_out(connections, socket, false))
        vector_push(&connections->all, (struct connection){socket, stage});
    pthread_mutex_unlock(&connections->lock);
    return has_room;
}

size_t connections_count_active(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    size_t count =
        count_in(connections, CONNECTION_WORKING) + count_in(connections, CONNECTION_REPLYING);
    pthread_mutex_unlock(&connections->lock);
    return count;
}
