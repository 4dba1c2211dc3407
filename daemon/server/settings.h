/* smolderd's options. */
#pragma once

#include "daemon/server/listener.h"
#include "lib/base/options.h"
#include "lib/capture/settings.h"
#include "lib/history/history.h"

struct server_settings {
    struct listen_address address;
    const char *user;

    struct history_settings history;
    struct capture_settings capture;
};

/* Returns false if the program should exit with `*status`. */
bool server_settings_parse(struct server_settings *settings, int count, char **arguments,
                           enum exit_status *status);
