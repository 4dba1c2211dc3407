/*
 * Messages between our processes, over SOCK_SEQPACKET. A message is a type, a body and descriptors.
 * A large body travels in a sealed memfd, which callers never see. Sending is atomic, so any thread
 * may send; one thread receives. -EPIPE means that the other process has gone.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"

#define CHANNEL_BODY_LIMIT (256U << 20)
#define CHANNEL_DESCRIPTOR_LIMIT 128

/* Owns its descriptors. A zeroed message is empty, and one may be received into again. */
struct message {
    uint32_t type;
    struct buffer body;
    VECTOR(int) descriptors;
};

#define AUTO_MESSAGE CLEANUP(message_deinit)

void message_deinit(struct message *message);
void message_close_descriptors(struct message *message);

static inline struct cursor message_cursor(const struct message *message)
{
    return cursor_over(message->body.items, message->body.count);
}

/* The first descriptor, which the message still owns, or -1. */
static inline int message_descriptor(const struct message *message)
{
    return message->descriptors.count > 0 ? message->descriptors.items[0] : -1;
}

int channel_send_descriptors(int socket, uint32_t type, const void *body, size_t size,
                             const int *descriptors, size_t descriptor_count);

static inline int channel_send(int socket, uint32_t type, const void *body, size_t size)
{
    return channel_send_descriptors(socket, type, body, size, NULL, 0);
}

/* Waits until a monotonic deadline, which may be 0 or FOREVER, and then fails with -ETIMEDOUT. */
int channel_receive(int socket, uint64_t deadline, struct message *message);
