#include "lib/ipc/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "lib/base/clock.h"
#include "lib/base/file.h"

#define INLINE_LIMIT 32768

struct header {
    uint32_t type;
    /* If not 0, the body is this long and lies in the last descriptor. */
    uint32_t sealed_size;
};

union control {
    struct cmsghdr header;
    char space[CMSG_SPACE((CHANNEL_DESCRIPTOR_LIMIT + 1) * sizeof(int))];
};

void message_close_descriptors(struct message *message)
{
    vector_for_each(&message->descriptors, descriptor)
        cleanup_descriptor(descriptor);
    message->descriptors.count = 0;
}

static void message_clear(struct message *message)
{
    message_close_descriptors(message);
    message->body.count = 0;
    message->type = 0;
}

void message_deinit(struct message *message)
{
    message_clear(message);
    vector_deinit(&message->descriptors);
    vector_deinit(&message->body);
}

static int socket_error(void)
{
    return errno == ECONNRESET ? -EPIPE : -errno;
}

static int send_packet(int socket, struct iovec parts[2], const int *descriptors, size_t count)
{
    union control control = {0};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = 2};

    if (count > 0) {
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
        memcpy(control.space + CMSG_LEN(0), descriptors, count * sizeof(int));
        packet.msg_control = &control;
        packet.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }

    return TEMP_FAILURE_RETRY(sendmsg(socket, &packet, MSG_NOSIGNAL)) < 0 ? socket_error() : 0;
}

int channel_send_descriptors(int socket, uint32_t type, const void *body, size_t size,
                             const int *descriptors, size_t descriptor_count)
{
    struct header header = {.type = type};
    struct iovec parts[2] = {{&header, sizeof(header)}, {(void *)body, size}};

    if (size > CHANNEL_BODY_LIMIT || descriptor_count > CHANNEL_DESCRIPTOR_LIMIT)
        return -EMSGSIZE;
    if (size <= INLINE_LIMIT)
        return send_packet(socket, parts, descriptors, descriptor_count);

    AUTO_CLOSE int sealed = file_create_sealed("smolder-message", body, size);
    if (sealed < 0)
        return sealed;

    AUTO_VECTOR VECTOR(int) all = {0};
    vector_append(&all, descriptors, descriptor_count);
    vector_push(&all, sealed);
    header.sealed_size = (uint32_t)size;
    parts[1].iov_len = 0;
    return send_packet(socket, parts, all.items, all.count);
}

static int read_sealed_body(struct message *message, size_t size)
{
    if (size > CHANNEL_BODY_LIMIT || message->descriptors.count == 0)
        return -EBADMSG;

    /* Only a memfd has seals, so the sender cannot make us wait on some other kind of file. */
    AUTO_CLOSE int sealed = message->descriptors.items[--message->descriptors.count];
    int seals = fcntl(sealed, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_WRITE))
        return -EBADMSG;

    vector_reserve(&message->body, size);
    if (pread(sealed, message->body.items, size, 0) != (ssize_t)size)
        return -EBADMSG;
    message->body.count = size;
    return 0;
}

static int receive_packet(int socket, int flags, struct message *message)
{
    struct header header;
    union control control;

    vector_reserve(&message->body, INLINE_LIMIT);
    struct iovec parts[2] = {{&header, sizeof(header)}, {message->body.items, INLINE_LIMIT}};
    struct msghdr packet = {
        .msg_iov = parts,
        .msg_iovlen = 2,
        .msg_control = &control,
        .msg_controllen = sizeof(control),
    };

    /* A peer that ends with a message unread gives one reset, ahead of what it sent before. */
    ssize_t length;
    do
        length = recvmsg(socket, &packet, flags | MSG_CMSG_CLOEXEC);
    while (length < 0 && (errno == EINTR || errno == ECONNRESET));
    if (length < 0)
        return -errno;

    const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS)
        vector_append(&message->descriptors, (const int *)(control.space + CMSG_LEN(0)),
                      (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int));

    if (length == 0)
        return -EPIPE;
    if ((size_t)length < sizeof(header) || (packet.msg_flags & (MSG_TRUNC | MSG_CTRUNC)))
        return -EBADMSG;

    message->type = header.type;
    if (header.sealed_size > 0)
        return read_sealed_body(message, header.sealed_size);
    message->body.count = (size_t)length - sizeof(header);
    return 0;
}

int channel_receive(int socket, uint64_t deadline, struct message *message)
{
    message_clear(message);

    for (;;) {
        int error = receive_packet(socket, deadline == FOREVER ? 0 : MSG_DONTWAIT, message);
        if (error != -EAGAIN)
            return error;

        int timeout = clock_timeout(deadline);
        if (timeout == 0)
            return -ETIMEDOUT;
        poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, timeout);
    }
}
