/* Builds and sends the job that an inspector needs to continue unwinding a sample's stack. */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"
#include "daemon/collector/stacks/stacks.h"
#include "lib/ipc/inspector_client.h"

int unwind_job_send(struct inspector_client *client, uint64_t id, uint32_t pool_epoch,
                    struct lookups *lookups, struct stacks *stacks);
