#include "daemon/server/supervisor.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "lib/base/cleanup.h"
#include "lib/base/input/units.h"

/* The protocol is one datagram, which is too little to link libsystemd for. */
void supervisor_tell(const char *state)
{
    const char *path = getenv("NOTIFY_SOCKET");
    struct sockaddr_un address = {AF_UNIX};
    size_t length = path ? strlen(path) : 0;
    if (length == 0 || length >= sizeof(address.sun_path))
        return;

    memcpy(address.sun_path, path, length);
    if (path[0] == '@')
        address.sun_path[0] = '\0';

    AUTO_CLOSE int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    sendto(sender, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL,
           (const struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

uint64_t supervisor_ping_interval(void)
{
    const char *text = getenv("WATCHDOG_USEC");
    uint64_t microseconds;

    if (!text || units_parse_number(text, 1000, UINT64_MAX / 1000, &microseconds))
        return 0;
    return microseconds * 1000 / 4;
}
