/* Plans the probes that are in programs and libraries. Main thread only. */
#pragma once

#include "daemon/collector/probe_files.h"
#include "daemon/collector/probe_plan.h"

/* Takes the targets that are running. Shows any failure. */
int probe_user_plan(struct probe_plan *plan, struct probe_files *files,
                    const struct number_list *pids, struct probe_end end);
