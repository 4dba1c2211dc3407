/*
 * Decides which tenant is charged for a process's use of the collector and the inspectors.
 * lib/profile/tenant.h says what a tenant is. Until a process's cgroup has been read, its user is
 * charged.
 */
#pragma once

#include "daemon/collector/process/process.h"
#include "lib/profile/tenant.h"

/* The texts are the process's. */
struct tenant_labels tenants_labels(const struct process *process, uint32_t user);

/*
 * Never 0. Root is trusted not to multiply itself, so outside a service or container, each of its
 * programs has a key of its own.
 */
uint64_t tenants_key(const struct process *process, uint32_t user);
uint64_t tenants_key_of_labels(const struct tenant_labels *labels);

/* The process's service label, as far as it is known yet. */
const char *tenants_name(const struct process *process);

/* Whether the record of its exec has all of its name. If not, command_names.h reads that. */
bool tenants_has_whole_exec_name(const struct process *process);
