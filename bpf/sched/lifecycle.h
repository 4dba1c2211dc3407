/* The BPF programs for fork, exec and exit. A process can join the targets at a fork or an exec. */
#pragma once

#include "bpf/sched/thread_events.h"

static __always_inline void add_target(uint32_t pid)
{
    uint8_t present = 1;

    if (pid && bpf_map_update_elem(&targets, &pid, &present, BPF_ANY))
        __sync_fetch_and_add(&counters.target_table_full, 1);
}

static __always_inline void join_at_fork(struct task_struct *parent, struct task_struct *child)
{
    uint32_t pid = child->pid == child->tgid ? visible_id(child) : 0;

    if (pid == 0)
        return;

    /* Otherwise forget any earlier process that had this pid. */
    if (target_pid(parent))
        add_target(pid);
    else
        bpf_map_delete_elem(&targets, &pid);
}

SEC("tp_btf/sched_process_fork")
int BPF_PROG(follow_fork, struct task_struct *parent, struct task_struct *child)
{
    if (settings.target_kind == TARGET_LISTED)
        join_at_fork(parent, child);
    if (settings.takes_timeline)
        timeline_fork(parent, child);
    return 0;
}

static __always_inline bool is_image_name(const char *name, uint32_t size)
{
    for (uint32_t i = 0; i < size && i <= settings.image_name_length; i++) {
        if (name[i] != settings.image_name[i])
            return false;
    }
    return settings.image_name_length < size;
}

static __noinline void join_at_exec(struct task_struct *task)
{
    uint32_t pid = visible_id(task);
    if (pid == 0)
        return;

    if (pid == settings.command_pid)
        add_target(pid);
    if (settings.image_name_length == 0)
        return;

    struct file *file = BPF_CORE_READ(task, mm, exe_file);
    char name[IMAGE_NAME_SIZE] = {0};
    bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(file, f_path.dentry, d_name.name));
    bool matches = is_image_name(name, sizeof(name));

    if (settings.image_inode) {
        matches = matches && BPF_CORE_READ(file, f_inode, i_ino) == settings.image_inode;
    } else if (!matches) {
        /* The name that it was started by, which may be a link's or a script's. */
        bpf_get_current_comm(name, COMM_SIZE);
        matches = is_image_name(name, COMM_SIZE);
    }

    if (matches)
        add_target(pid);
}

SEC("tp_btf/sched_process_exec")
int BPF_PROG(follow_exec, struct task_struct *task, int old_id, struct linux_binprm *program)
{
    join_at_exec(task);
    if (settings.takes_timeline)
        timeline_exec(task, BPF_CORE_READ(program, filename));
    return 0;
}

/* At its last switch a thread has no ids. If that is also its first, it gets its notes here. */
SEC("tp_btf/sched_process_exit")
int BPF_PROG(follow_exit, struct task_struct *task)
{
    struct thread_notes *notes = controls.known_until ? find_notes(task) : NULL;

    if (notes && settings.takes_timeline)
        timeline_exit(task, notes);
    return 0;
}
