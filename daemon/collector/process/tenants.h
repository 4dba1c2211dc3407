/*
 * Whose share of the workers and inspectors a process draws on. A tenant is a service, or outside
 * one, a user. Each of root's programs outside a service is a tenant of its own.
 */
#pragma once

#include "daemon/collector/process/processes.h"

/* Never 0. */
uint64_t tenants_key(const struct process *process, uint32_t user);

/* The process's service label, as far as it is known yet. */
const char *tenants_name(const struct process *process);

/* Whether the record of its exec has all of its name. If not, command_names.h reads that. */
bool tenants_has_whole_exec_name(const struct process *process);
