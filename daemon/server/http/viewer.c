#include "daemon/server/http/viewer.h"

#include <stdio.h>

#include "daemon/server/http/peer.h"

#define GROUP "smolder"
#define REMEDY "ask as root or as a member of the group " GROUP

bool viewer_identify(struct exchange *exchange)
{
    struct viewer *viewer = &exchange->viewer;
    if (viewer->sees_all)
        return true;

    int error = peer_find_user(exchange->socket, &viewer->user);
    if (error)
        return exchange_say(exchange, HTTP_FORBIDDEN,
                            "cannot tell which local user is asking (%s); connect from smolderd's "
                            "own network namespace, with the kernel module tcp_diag available and "
                            "AF_NETLINK allowed, or give smolderd --token-file or --no-auth",
                            strerror(-error));

    viewer->sees_all = viewer->user == 0 || viewer->user == viewer->starter ||
                       peer_is_in_group(exchange->socket, viewer->user, GROUP);
    if (viewer->sees_all)
        return true;

    snprintf(viewer->notice, sizeof(viewer->notice),
             "only the processes of user %u are shown; to see all, " REMEDY, viewer->user);
    exchange_add_header(exchange, "X-Smolder-Notice", viewer->notice);
    return true;
}

bool viewer_require_all(struct exchange *exchange)
{
    return exchange->viewer.sees_all ||
           exchange_say(exchange, HTTP_FORBIDDEN,
                        "user %u may see only its own processes, which /profile returns; to scrape "
                        "the host, " REMEDY " (groupadd -f " GROUP "; usermod -aG " GROUP
                        " USER), or give smolderd --token-file or --no-auth",
                        exchange->viewer.user);
}
