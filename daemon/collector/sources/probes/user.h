/* Plans the probes that are in programs and libraries. Main thread only. */
#pragma once

#include "daemon/collector/sources/probes/files.h"
#include "daemon/collector/sources/probes/plan.h"

/* Takes the targets that are running. Shows any failure. */
int probe_user_plan(struct probe_plan *plan, struct probe_files *files,
                    const struct number_list *pids, struct probe_end end);
