/*
 * Reads the labels that come from /proc: those of a process's cgroup, and any environment variables
 * that the user named. They are read again when the process changes cgroup. Main thread only.
 */
#pragma once

#include "daemon/collector/process/lookups/lookups.h"

/* Like the calls in lookups.h. */
bool labels_need(struct lookups *lookups, struct process *process,
                 const struct sample_record *sample);
