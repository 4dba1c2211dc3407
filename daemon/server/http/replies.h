/*
 * Stores the reply bodies that clients have yet to read, within BUDGET_REPLIES. A long body is
 * stored compressed.
 *
 * When space runs out, a reply is evicted if its client has stopped reading, or holds more than the
 * client that needs the space. Its connection is then closed. Each reply belongs to the thread of
 * its connection.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"

/* A client that reads nothing for this long has stopped reading. */
#define REPLY_STALL_LIMIT (2 * SECOND)

struct reply;

struct replies {
    pthread_mutex_t lock;
    /* Without those that have given way. */
    VECTOR(struct reply *) all;
};

void replies_init(struct replies *replies);
void replies_deinit(struct replies *replies);

/* A light reply is one that is not a profile. It always gets room. */
struct reply *reply_create(struct replies *replies, uint64_t client, int socket, bool is_light);

/* Call it before the socket is closed. Takes NULL too. */
void reply_destroy(struct reply *reply);

/* Fails with -EBUSY if others have the room, and with -EFBIG if there could never be enough. */
int reply_append(struct reply *reply, const char *bytes, size_t size, uint64_t now);

/* Ends appending, and gives the length. Fails with -EBUSY if it has had to give way. */
int reply_finish(struct reply *reply, uint64_t now, uint64_t *length);

/* Copies out the next bytes, and returns how many. That is 0 at the end. */
size_t reply_read(struct reply *reply, char *bytes, size_t size, uint64_t now);
