/*
 * Finds the sites of probes in programs and libraries, and adds them to the plan (plan.h). Main
 * thread only.
 */
#pragma once

#include "daemon/collector/sources/probes/files.h"
#include "daemon/collector/sources/probes/plan.h"

/* Takes the targets that are running. Shows any failure. */
int probe_user_plan(struct probe_plan *plan, struct probe_files *files,
                    const struct number_list *pids, struct probe_end end);
