#include "daemon/collector/process/tenants.h"

#include "lib/base/hash/index.h"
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

struct tenant_labels tenants_labels(const struct process *process, uint32_t user)
{
    const struct process_labels *read = process->labels;

    return (struct tenant_labels){
        .program = tenants_name(process),
        .cgroup = read ? read->cgroup.cgroup : NULL,
        .container_id = read ? read->cgroup.container_id : NULL,
        .user = user,
    };
}

uint64_t tenants_key_of_labels(const struct tenant_labels *labels)
{
    struct tenant_name tenant = tenant_name(labels);

    if (strcmp(tenant.text, "user 0") == 0)
        return 2ULL << 32 | hash_bytes(labels->program, strlen(labels->program));
    return 1ULL << 32 | hash_bytes(tenant.text, strlen(tenant.text));
}

uint64_t tenants_key(const struct process *process, uint32_t user)
{
    struct tenant_labels labels = tenants_labels(process, user);

    return tenants_key_of_labels(&labels);
}
