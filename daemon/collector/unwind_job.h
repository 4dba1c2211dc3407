/* Packs all that an inspector needs to take a sample's walk further. */
#pragma once

#include "daemon/collector/lookups.h"
#include "daemon/collector/sample.h"

int unwind_job_send(int socket, uint64_t id, uint32_t pool_epoch, const struct lookups *lookups,
                    const struct sample *sample);
