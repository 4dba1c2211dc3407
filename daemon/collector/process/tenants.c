#include "daemon/collector/process/tenants.h"

#include "lib/base/hash_index.h"
#include "lib/base/text.h"
#include "lib/proc/command_name.h"

static bool is_in_service(const struct process *process)
{
    return process->labels && process->labels->cgroup.service;
}

/* The kernel keeps only 15 bytes, and for a program started from a descriptor, a number. */
bool tenants_has_whole_exec_name(const struct process *process)
{
    return strlen(process->name.at_exec) < COMM_SIZE - 1 &&
           !command_name_is_placeholder(process->name.at_exec);
}

const char *tenants_name(const struct process *process)
{
    if (is_in_service(process))
        return process->labels->cgroup.service;
    if (process->name.read)
        return process->name.read;
    if (tenants_has_whole_exec_name(process))
        return process->name.at_exec;
    return process->program ? text_base_name(process->program) : "unknown";
}

uint64_t tenants_key(const struct process *process, uint32_t user)
{
    if (user != 0 && !is_in_service(process))
        return user;

    const char *name = tenants_name(process);
    return 1ULL << 32 | hash_bytes(name, strlen(name));
}
