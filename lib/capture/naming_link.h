/*
 * Asks the naming inspector about one file, fetching the file, and the inspector too, from the
 * collector. An inspector that dies or hangs is replaced. Only the thread that holds a profile from
 * the collector may call this.
 */
#pragma once

#include "lib/base/cursor.h"
#include "lib/ipc/channel.h"

struct naming_link {
    /* Borrowed. */
    int collector;
    /* -1 until one is needed. */
    int inspector;
    /* The owner takes and clears this. */
    uint64_t restarts;
};

/*
 * Gives an INSPECTOR_NAMED. Fails with -ENOEXEC if the file keeps killing inspectors, and with
 * another error if asking again later may work.
 */
int naming_link_ask(struct naming_link *link, uint32_t handle, const uint64_t *addresses,
                    size_t count, struct message *answer);
