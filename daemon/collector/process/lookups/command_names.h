/*
 * Finds the name by which a process outside any systemd service is known (lib/proc/command_name.h).
 * The record of its exec usually has it, so that /proc is seldom read. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* Like the calls in lookups.h. */
bool command_names_need(struct lookups *lookups, struct process *process,
                        const struct sample_record *sample);
