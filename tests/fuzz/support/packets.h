/* Helpers for harnesses whose input is a series of parts, each a packet as a channel sends it. */
#pragma once

#include "lib/ipc/channel.h"

/* Neither end ever blocks. What is sent past the room that a socket has is lost. */
struct fuzz_sockets {
    int ours;
    int theirs;
};

#define AUTO_SOCKETS CLEANUP(fuzz_sockets_close)

struct fuzz_sockets fuzz_sockets_open(void);
void fuzz_sockets_close(struct fuzz_sockets *sockets);

void fuzz_append_packet(struct buffer *seed, uint32_t type, const void *body, size_t size);

static inline uint32_t fuzz_packet_type(struct cursor packet)
{
    return cursor_u32(&packet);
}

/* Sends it from our end as it is, with a descriptor unless that is negative. */
void fuzz_send_packet(const struct fuzz_sockets *sockets, struct cursor packet, int descriptor);
