/* Packs all that an inspector needs to take a sample's walk further. */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"
#include "daemon/collector/stacks/stacks.h"
#include "lib/ipc/inspector_client.h"

int unwind_job_send(struct inspector_client *client, uint64_t id, uint32_t pool_epoch,
                    const struct lookups *lookups, struct stacks *stacks);
