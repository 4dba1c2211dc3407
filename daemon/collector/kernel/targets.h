/* Tells BPF which processes to profile. BPF then follows their children by itself. */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/request.h"

/* Each of these logs any failure. */

/* Before loading. */
int targets_configure(const struct request *request, struct sampler_settings *settings);

/* After attaching, so that no child falls between the two. */
int targets_seed(const struct request *request, const struct sampler_settings *settings,
                 int targets_map);

/* Removes some of those that have ended, going on from `*position`, which starts at 0. */
void targets_sweep(int targets_map, uint32_t *position);

/* Appends the processes that are targets now. A command is none until its exec. */
void targets_list_running(const struct request *request, int targets_map, struct number_list *pids);
