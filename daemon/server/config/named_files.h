/* What the settings name in files, read and checked: at the start, and again at each reload. */
#pragma once

#include "daemon/server/config/settings.h"
#include "lib/push/pusher.h"

struct outfit {
    struct access access;
    /* NULL if there is no push. */
    struct push_target *target;
};

#define AUTO_OUTFIT CLEANUP(outfit_deinit)

/* Fills a zeroed one. What only a restart can change is taken from `running`. Logs any failure. */
int outfit_load(struct outfit *outfit, const struct server_settings *settings,
                const struct server_settings *running);
void outfit_deinit(struct outfit *outfit);
