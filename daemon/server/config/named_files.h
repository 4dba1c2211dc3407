/*
 * Reads and checks the files that the settings name, such as tokens and certificates. This happens
 * at startup, and again at each reload.
 */
#pragma once

#include "daemon/server/config/settings.h"
#include "lib/push/pusher.h"

struct named_files {
    struct access access;
    /* NULL if there is no push. */
    struct push_target *target;
};

#define AUTO_NAMED_FILES CLEANUP(named_files_deinit)

/* Fills a zeroed one. What only a restart can change is taken from `running`. Logs any failure. */
int named_files_load(struct named_files *files, const struct server_settings *settings,
                     const struct server_settings *running);
void named_files_deinit(struct named_files *files);
