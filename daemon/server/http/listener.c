#include "daemon/server/http/listener.h"

#include <arpa/inet.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/base/input/units.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define LOCAL_PREFIX "unix:"

size_t listener_host_length(const char *authority)
{
    const char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;

    return bracket ? (size_t)(bracket - authority) + 1 : strcspn(authority, ":");
}

bool listener_parse_host(const char *authority, struct listen_address *address)
{
    int length = (int)listener_host_length(authority);
    bool is_ipv6 = length > 2 && authority[0] == '[' && authority[length - 1] == ']';
    AUTO_FREE char *host = memory_format("%.*s", length - 2 * is_ipv6, authority + is_ipv6);

    *address = (struct listen_address){.any.sa_family = is_ipv6 ? AF_INET6 : AF_INET};
    if (is_ipv6)
        return inet_pton(AF_INET6, host, &address->ipv6.sin6_addr) == 1;
    return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     &address->ipv4.sin_addr) == 1;
}

bool listener_is_public(const struct listen_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return !IN6_IS_ADDR_LOOPBACK(&address->ipv6.sin6_addr);
    return address->any.sa_family == AF_INET &&
           ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT != IN_LOOPBACKNET;
}

const char *listener_set_mode_option(void *mode, const char *value)
{
    size_t digits = strspn(value, "01234567");

    *(mode_t *)mode = (mode_t)strtoul(value, NULL, 8);
    return digits >= 3 && digits <= 4 && !value[digits] && *(mode_t *)mode <= 0777
               ? NULL
               : "permissions in octal, such as 660";
}

const char *listener_set_address_option(void *member, const char *value)
{
    struct listen_address *address = member;

    if (text_starts_with(value, LOCAL_PREFIX)) {
        const char *path = value + strlen(LOCAL_PREFIX);

        *address = (struct listen_address){.local.sun_family = AF_UNIX};
        if (!*path || strlen(path) >= sizeof(address->local.sun_path))
            return "unix:PATH with a path of 1 to 107 bytes";
        memcpy(address->local.sun_path, path, strlen(path));
        return NULL;
    }

    const char *colon = value + listener_host_length(value);
    uint64_t port;
    if (*colon != ':' || units_parse_number(colon + 1, 0, UINT16_MAX, &port))
        return "HOST:PORT, such as 127.0.0.1:4510, or unix:PATH";
    if (!listener_parse_host(colon == value ? "0.0.0.0" : value, address))
        return "a host that is localhost or an IP address, such as 0.0.0.0 or [::]";

    /* The port is at the same place for both families. */
    address->ipv4.sin_port = htons((uint16_t)port);
    return NULL;
}

char *listener_describe(const struct listen_address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return memory_format(LOCAL_PREFIX "%s", address->local.sun_path);

    bool is_ipv6 = address->any.sa_family == AF_INET6;
    char host[INET6_ADDRSTRLEN];

    inet_ntop(address->any.sa_family,
              is_ipv6 ? (const void *)&address->ipv6.sin6_addr : &address->ipv4.sin_addr, host,
              sizeof(host));
    return memory_format(is_ipv6 ? "[%s]:%u" : "%s:%u", host, ntohs(address->ipv4.sin_port));
}

/* Having given up root, a daemon cannot remove its socket, so the next one does. */
static void remove_stale_socket(const struct sockaddr_un *address)
{
    AUTO_CLOSE int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (const struct sockaddr *)address, sizeof(*address)) && errno == ECONNREFUSED)
        unlink(address->sun_path);
}

/* Through the umask, so that a Unix socket is never open to more than it should be. */
static int bind_with_mode(int listener, const struct listen_address *address, socklen_t size,
                          mode_t mode, gid_t group)
{
    mode_t before = umask(~mode & 0777);
    int result = bind(listener, &address->any, size);

    umask(before);
    if (result == 0 && address->any.sa_family == AF_UNIX && geteuid() == 0)
        result = lchown(address->local.sun_path, (uid_t)-1, group);
    return result;
}

int listener_open(struct listen_address *address, mode_t mode, gid_t group)
{
    AUTO_FREE char *name = listener_describe(address);
    AUTO_CLOSE int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(*address);

    if (address->any.sa_family == AF_UNIX) {
        size = sizeof(address->local);
        remove_stale_socket(&address->local);
    }

    if (listener >= 0 && !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
        !bind_with_mode(listener, address, size, mode, group) && !listen(listener, SOMAXCONN) &&
        !getsockname(listener, &address->any, &size))
        return TAKE_DESCRIPTOR(listener);

    if (errno == EADDRINUSE)
        return log_error(-errno,
                         "%s is already in use; stop what is listening there, or choose "
                         "another address with --listen",
                         name);
    return log_error(-errno, "cannot listen on %s: %m; choose another address with --listen", name);
}
