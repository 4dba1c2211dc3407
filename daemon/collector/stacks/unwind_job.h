/* Packs all that an inspector needs to take a sample's walk further. */
#pragma once

#include "daemon/collector/process/lookups.h"
#include "daemon/collector/stacks/stacks.h"

int unwind_job_send(int socket, uint64_t id, uint32_t pool_epoch, const struct lookups *lookups,
                    const struct stacks *stacks);
