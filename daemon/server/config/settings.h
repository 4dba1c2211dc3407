/* smolderd's options, from its flags, its file and a preset, in that order of precedence. */
#pragma once

#include "daemon/server/http/access.h"
#include "daemon/server/http/listener.h"
#include "lib/capture/settings.h"
#include "lib/config/configuration.h"
#include "lib/history/history.h"
#include "lib/push/client.h"

struct server_settings {
    /* All layers together. The rest borrows its text. */
    struct configuration configuration;

    const char *file;
    bool checks_config;
    bool checks_push;
    bool prints_config;
    bool prints_schema;
    bool lists_presets;

    struct listen_address address;
    mode_t socket_mode;
    const char *user;
    struct access_settings access;
    struct history_settings history;
    struct push_settings push;
    struct capture_settings capture;
};

#define AUTO_SERVER_SETTINGS CLEANUP(server_settings_deinit)

/* Returns false if the program should exit with `*status`. */
bool server_settings_read_flags(struct configuration *flags, int count, char **arguments,
                                enum exit_status *status);

/* Fills zeroed settings, reading the file that the flags name. Logs any failure. */
int server_settings_load(struct server_settings *settings, const struct configuration *flags);
void server_settings_deinit(struct server_settings *settings);
