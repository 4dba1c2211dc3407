#include "tests/fuzz/support/packets.h"

#include <sys/socket.h>

#include "tests/fuzz/support/harness.h"

struct fuzz_sockets fuzz_sockets_open(void)
{
    int ends[2];

    REQUIRE(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0);
    return (struct fuzz_sockets){ends[0], ends[1]};
}

void fuzz_sockets_close(struct fuzz_sockets *sockets)
{
    cleanup_descriptor(&sockets->ours);
    cleanup_descriptor(&sockets->theirs);
}

void fuzz_append_packet(struct buffer *seed, uint32_t type, const void *body, size_t size)
{
    AUTO_SOCKETS struct fuzz_sockets sockets = fuzz_sockets_open();
    char packet[UINT16_MAX];

    REQUIRE(channel_send(sockets.ours, type, body, size) == 0);
    ssize_t length = recv(sockets.theirs, packet, sizeof(packet), 0);
    REQUIRE(length > (ssize_t)size);
    fuzz_append_part(seed, packet, (size_t)length);
}

void fuzz_send_packet(const struct fuzz_sockets *sockets, struct cursor packet, int descriptor)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(int))];
    } control = {{CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct iovec bytes = {(void *)packet.next, packet.left};
    struct msghdr message = {.msg_iov = &bytes, .msg_iovlen = 1};

    if (descriptor >= 0) {
        memcpy(control.space + CMSG_LEN(0), &descriptor, sizeof(descriptor));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    sendmsg(sockets->ours, &message, MSG_NOSIGNAL);
}
