/*
 * Decides which tasks are targets, and so are profiled. The only stack that BPF sends for any other
 * task is its kernel stack, when it wakes a target.
 */
#pragma once

#include "bpf/shared.h"

#define CGROUP_DEPTH_LIMIT 64

/* The level of the collector's PID namespace plus one, once a task has shown it. */
uint32_t namespace_depth;

/* By pid. The collector removes those that have ended. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, TARGET_LIMIT);
    __type(key, uint32_t);
    __type(value, uint8_t);
} targets SEC(".maps");

static __noinline uint32_t number_at_level(struct pid *pid, uint64_t level)
{
    const char *numbers = (const char *)&pid->numbers[0];
    struct upid *entry = (struct upid *)(numbers + at_most(level, PID_LEVEL_LIMIT) *
                                                       bpf_core_type_size(struct upid));

    return BPF_CORE_READ(entry, ns, ns.inum) == settings.pid_namespace ? BPF_CORE_READ(entry, nr)
                                                                       : 0;
}

/*
 * A task's id as the collector sees it, or 0 if it cannot. bpf_get_ns_current_pid_tgid would fail
 * for a task in a deeper namespace, which is every container.
 */
static __noinline uint32_t visible_id(struct task_struct *task)
{
    struct pid *pid = task->thread_pid;
    uint32_t deepest = pid->level;

    if (namespace_depth > 0)
        return namespace_depth - 1 <= deepest ? number_at_level(pid, namespace_depth - 1) : 0;

    for (uint32_t level = 0; level <= deepest && level <= PID_LEVEL_LIMIT; level++) {
        uint32_t number = number_at_level(pid, level);

        if (number) {
            namespace_depth = level + 1;
            return number;
        }
    }
    return 0;
}

/* The kernel's helper for this answers only for the current task. */
static __noinline bool is_in_target_cgroup(struct task_struct *task)
{
    struct cgroup *cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);

    for (int depth = 0; cgroup && depth < CGROUP_DEPTH_LIMIT; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

/* The pid of a task's process if it is to be profiled, else 0. */
static __noinline uint32_t target_pid(struct task_struct *task)
{
    uint32_t pid = task->pid ? visible_id(task->group_leader) : 0;

    if (pid && settings.target_kind == TARGET_LISTED)
        return bpf_map_lookup_elem(&targets, &pid) ? pid : 0;
    if (pid && settings.target_kind == TARGET_CGROUP)
        return is_in_target_cgroup(task) ? pid : 0;
    return pid;
}

static __always_inline bool is_cpu_excluded(uint32_t cpu)
{
    return settings.excluded_cpus[cpu / 8 % (CPU_LIMIT / 8)] >> cpu % 8 & 1;
}

/* As target_pid for the current task, but 0 before sampling has begun and on a CPU outside --cpus.
 */
static __always_inline uint32_t current_target_pid(void)
{
    bool is_excluded = settings.excludes_cpus && is_cpu_excluded(bpf_get_smp_processor_id());

    return controls.known_until && !is_excluded ? target_pid(bpf_get_current_task_btf()) : 0;
}

static __always_inline uint64_t cgroup_token(struct task_struct *task)
{
    return (uint64_t)BPF_CORE_READ(task->group_leader, cgroups) >> 6;
}

static __always_inline uint32_t user_of(struct task_struct *task)
{
    return BPF_CORE_READ(task->group_leader, real_cred, uid.val);
}

/* Fills in the task's identity, and returns the flags for a sample of that task. */
static __noinline uint32_t identify(struct task_identity *identity, struct task_struct *task,
                                    uint32_t pid)
{
    struct task_struct *leader = task->group_leader;

    identity->pid = pid;
    identity->tid = visible_id(task);
    identity->user = user_of(task);
    identity->stamp.start_time = leader->start_time;
    identity->stamp.exec_count = task->self_exec_id;
    identity->cgroup_token = cgroup_token(task);
    bpf_probe_read_kernel_str(identity->thread, COMM_SIZE, task->comm);
    bpf_probe_read_kernel_str(identity->comm, COMM_SIZE, leader->comm);
    return task->flags & PF_KTHREAD ? SAMPLE_KERNEL_THREAD : 0;
}
