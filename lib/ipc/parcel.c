#include "lib/ipc/parcel.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/vfs.h>

#include "lib/base/cleanup.h"
#include "lib/ipc/channel.h"

/* The guard comes first, so that it can be taken without the file. */
enum {
    PLAIN_COUNT = 1,
    GUARDED_COUNT = 2
};

int parcel_wrap(int descriptor, int guard)
{
    int sockets[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets))
        return -errno;

    AUTO_CLOSE int parcel = sockets[0];
    AUTO_CLOSE int sender = sockets[1];
    const int contents[] = {guard >= 0 ? guard : descriptor, descriptor};
    int error = channel_send_descriptors(sender, 0, NULL, 0, contents,
                                         guard >= 0 ? GUARDED_COUNT : PLAIN_COUNT);
    return error ? error : TAKE_DESCRIPTOR(parcel);
}

/* Copies the first `count` descriptors. Returns 1 if there are more, else 0 or an error. */
static int peek(int parcel, int *descriptors, size_t count)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(GUARDED_COUNT * sizeof(int))];
    } control = {0};
    struct msghdr packet = {.msg_control = &control,
                            .msg_controllen = CMSG_LEN(count * sizeof(int))};

    if (recvmsg(parcel, &packet, MSG_PEEK | MSG_DONTWAIT | MSG_CMSG_CLOEXEC) < 0)
        return -errno;
    if (control.header.cmsg_len <= CMSG_LEN(0))
        return -EMFILE;

    memcpy(descriptors, control.space + CMSG_LEN(0), control.header.cmsg_len - CMSG_LEN(0));
    return (packet.msg_flags & MSG_CTRUNC) != 0;
}

int parcel_open_guard(int parcel)
{
    int first = -1;
    int result = peek(parcel, &first, 1);

    return result < 0 ? result : first;
}

void parcel_unwrap(int *descriptor)
{
    AUTO_CLOSE int first = -EMFILE;
    int result = peek(*descriptor, &first, 1);
    if (result == -ENOTSOCK || result == -EBADF)
        return;

    AUTO_CLOSE int parcel = *descriptor;
    if (result <= 0) {
        *descriptor = TAKE_DESCRIPTOR(first);
        return;
    }

    int both[GUARDED_COUNT] = {-1, -EMFILE};
    fstatfs(first, &(struct statfs){0});
    peek(parcel, both, GUARDED_COUNT);
    cleanup_descriptor(&both[0]);
    *descriptor = both[1];
}
