#include "daemon/server/http/peer.h"

#include <grp.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <pwd.h>

#include "daemon/server/http/listener.h"
#include "lib/base/buffer.h"
#include "lib/base/hash/index.h"

/* For one entry of the user database. A group's lists all of its members. */
#define ENTRY_SIZE_LIMIT (1U << 20)
#define GROUP_LIMIT 65536

static void copy_end(const struct listen_address *end, __be32 *address, __be16 *port)
{
    *port = end->ipv4.sin_port;
    if (end->any.sa_family == AF_INET)
        memcpy(address, &end->ipv4.sin_addr, sizeof(end->ipv4.sin_addr));
    else
        memcpy(address, &end->ipv6.sin6_addr, sizeof(end->ipv6.sin6_addr));
}

static int find_tcp_user(int connection, const struct listen_address *own, uid_t *user)
{
    struct listen_address other = {0};
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST},
                 {(uint8_t)own->any.sa_family, IPPROTO_TCP,
                  .id.idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
    struct {
        struct nlmsghdr header;
        union {
            struct inet_diag_msg found;
            struct nlmsgerr failure;
        };
    } reply = {0};

    AUTO_CLOSE int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
    if (kernel < 0 || getpeername(connection, &other.any, &(socklen_t){sizeof(other)}))
        return -errno;

    copy_end(&other, request.body.id.idiag_src, &request.body.id.idiag_sport);
    copy_end(own, request.body.id.idiag_dst, &request.body.id.idiag_dport);
    if (send(kernel, &request, sizeof(request), 0) < 0 ||
        recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
        return -errno;
    if (reply.header.nlmsg_type != SOCK_DIAG_BY_FAMILY)
        return reply.failure.error ?: -ENOENT;

    /* A socket that has been closed reads as root's, and with no match a listener is returned. */
    if (reply.found.idiag_inode == 0 || reply.found.idiag_state == TCP_LISTEN)
        return -ENOENT;

    *user = reply.found.idiag_uid;
    return 0;
}

static int read_credentials(int socket, struct ucred *credentials)
{
    socklen_t size = sizeof(*credentials);

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, credentials, &size) ? -errno : 0;
}

int peer_find_user(int socket, uid_t *user)
{
    struct listen_address own = {0};
    struct ucred credentials;

    if (getsockname(socket, &own.any, &(socklen_t){sizeof(own)}))
        return -errno;
    if (own.any.sa_family != AF_UNIX)
        return find_tcp_user(socket, &own, user);

    int error = read_credentials(socket, &credentials);
    if (!error)
        *user = credentials.uid;
    return error;
}

uint64_t peer_identify(int socket)
{
    struct listen_address other = {0};
    __be32 address[4] = {0};
    __be16 port;
    uid_t user = 0;

    if (peer_find_user(socket, &user) == 0)
        return user;

    getpeername(socket, &other.any, &(socklen_t){sizeof(other)});
    copy_end(&other, address, &port);
    return 1ULL << 32 | hash_bytes(address, sizeof(address));
}

static bool has_group(const gid_t *groups, size_t count, gid_t group)
{
    while (count > 0 && groups[count - 1] != group)
        count--;
    return count > 0;
}

/* A TCP socket has no such groups. */
static bool has_connected_with(int socket, gid_t group, gid_t *groups)
{
    struct ucred credentials;
    socklen_t size = GROUP_LIMIT * sizeof(*groups);

    return getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) == 0 &&
           (has_group(groups, size / sizeof(*groups), group) ||
            (read_credentials(socket, &credentials) == 0 && credentials.gid == group));
}

bool peer_is_in_group(int socket, uid_t user, const char *group)
{
    AUTO_FREE char *room = NEW_ARRAY(char, ENTRY_SIZE_LIMIT);
    AUTO_FREE gid_t *groups = NEW_ARRAY(gid_t, GROUP_LIMIT);
    struct group wanted;
    struct group *found_group = NULL;
    struct passwd account;
    struct passwd *found_account = NULL;
    int count = GROUP_LIMIT;

    getgrnam_r(group, &wanted, room, ENTRY_SIZE_LIMIT, &found_group);
    if (!found_group)
        return false;
    if (has_connected_with(socket, wanted.gr_gid, groups))
        return true;

    getpwuid_r(user, &account, room, ENTRY_SIZE_LIMIT, &found_account);
    return found_account && getgrouplist(account.pw_name, account.pw_gid, groups, &count) >= 0 &&
           has_group(groups, (size_t)count, wanted.gr_gid);
}
