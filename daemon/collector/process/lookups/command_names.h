/*
 * Finds the name for a process that is not in a systemd service (lib/proc/command_name.h). The
 * record of its exec usually contains the name, so /proc is seldom read. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* Like the calls in lookups.h. */
bool command_names_need(struct lookups *lookups, struct process *process,
                        const struct sample_record *sample);
