#include "daemon/server/listener.h"

#include <arpa/inet.h>
#include <strings.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/base/units.h"

#define LOCAL_PREFIX "unix:"

/* The length of the host in "HOST:PORT" or "[HOST]:PORT". */
static size_t host_length(const char *authority)
{
    const char *bracket = authority[0] == '[' ? strchr(authority, ']') : NULL;

    return bracket ? (size_t)(bracket - authority) + 1 : strcspn(authority, ":");
}

static bool parse_loopback(const char *authority, struct listen_address *address)
{
    AUTO_FREE char *host = memory_format("%.*s", (int)host_length(authority), authority);

    *address = (struct listen_address){0};
    if (strcmp(host, "[::1]") == 0) {
        address->ipv6.sin6_family = AF_INET6;
        address->ipv6.sin6_addr = in6addr_loopback;
        return true;
    }

    address->ipv4.sin_family = AF_INET;
    return inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     &address->ipv4.sin_addr) == 1 &&
           ntohl(address->ipv4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

bool listener_is_loopback_host(const char *authority)
{
    struct listen_address address;

    return parse_loopback(authority, &address);
}

const char *listener_parse_address(void *member, const char *value)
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

    const char *colon = value + host_length(value);
    uint64_t port;
    if (*colon != ':' || units_parse_number(colon + 1, 0, UINT16_MAX, &port))
        return "HOST:PORT, such as 127.0.0.1:4510, or unix:PATH";
    if (!parse_loopback(value, address))
        return "a loopback host (127.0.0.1, [::1] or localhost), since profiles reveal what every "
               "user runs";

    /* The port is at the same place for both families. */
    address->ipv4.sin_port = htons((uint16_t)port);
    return NULL;
}

char *listener_describe(const struct listen_address *address)
{
    if (address->any.sa_family == AF_UNIX)
        return memory_format(LOCAL_PREFIX "%s", address->local.sun_path);

    char host[INET_ADDRSTRLEN] = "[::1]";
    if (address->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &address->ipv4.sin_addr, host, sizeof(host));
    return memory_format("%s:%u", host, ntohs(address->ipv4.sin_port));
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

int listener_open(struct listen_address *address)
{
    AUTO_FREE char *name = listener_describe(address);
    AUTO_CLOSE int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof(*address);

    if (address->any.sa_family == AF_UNIX) {
        size = sizeof(address->local);
        remove_stale_socket(&address->local);
    }

    if (listener >= 0 && !setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) &&
        !bind(listener, &address->any, size) && !listen(listener, SOMAXCONN) &&
        !getsockname(listener, &address->any, &size))
        return TAKE_DESCRIPTOR(listener);

    if (errno == EADDRINUSE)
        return log_error(-errno,
                         "%s is already in use; stop what is listening there, or choose "
                         "another address with --listen",
                         name);
    return log_error(-errno, "cannot listen on %s: %m; choose another address with --listen", name);
}
