#include "daemon/collector/process/tenants.h"

#include "daemon/collector/process/command_names.h"
#include "lib/base/hash_index.h"

static bool is_in_service(const struct process *process)
{
    return process->labels && process->labels->cgroup.service;
}

const char *tenants_name(const struct process *process)
{
    if (is_in_service(process))
        return process->labels->cgroup.service;
    return command_names_get(process) ?: "unknown";
}

uint64_t tenants_key(const struct process *process, uint32_t user)
{
    if (user != 0 && !is_in_service(process))
        return user;

    const char *name = tenants_name(process);
    return 1ULL << 32 | hash_bytes(name, strlen(name));
}
