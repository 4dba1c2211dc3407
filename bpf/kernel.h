/*
 * The few kernel fields that we read. libbpf relocates each against the running kernel's BTF, so
 * their order here means nothing and the build needs no kernel.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "lib/arch/arch.h"

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define PID_LEVEL_LIMIT 32
#define TASK_RUNNING 0
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define TASK_DEAD 0x80
#define TASK_NOLOAD 0x400

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned int inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct qstr {
    const unsigned char *name;
};

struct dentry {
    struct qstr d_name;
};

struct path {
    struct dentry *dentry;
};

struct super_block {
    uint32_t s_dev;
};

struct inode {
    struct super_block *i_sb;
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct mm_struct *vm_mm;
    const struct vm_operations_struct *vm_ops;
    struct file *vm_file;
};

struct mm_struct {
    unsigned long start_code;
    unsigned long start_brk;
    unsigned long start_stack;
    struct file *exe_file;
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct thread_info {
    uint32_t cpu;
};

struct rq {
    uint64_t clock;
    uint64_t clock_pelt;
    unsigned long lost_idle_time;
    uint64_t prev_steal_time_rq;
};

struct kvm_steal_time {
    uint64_t steal;
};

struct hrtimer {
    int64_t _softexpires;
};

struct cfs_bandwidth {
    int64_t period;
    uint64_t quota;
    struct hrtimer period_timer;
};

struct task_group {
    struct task_group *parent;
    struct cfs_bandwidth cfs_bandwidth;
};

struct cfs_rq {
    struct rq *rq;
    struct task_group *tg;
    int throttle_count;
    uint64_t throttled_clock_pelt;
    uint64_t throttled_clock_pelt_time;
    uint64_t throttled_clock_self_time;
};

struct sched_entity {
    uint64_t sum_exec_runtime;
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long long run_delay;
    unsigned long long last_queued;
};

struct uprobe_task {
    unsigned long vaddr;
    unsigned long xol_vaddr;
};

struct cred {
    struct {
        uint32_t val;
    } uid;
};

struct task_struct {
    unsigned int flags;
    unsigned int __state;
    int exit_state;
    int exit_code;
    int on_cpu;
    bool throttled;
    unsigned int in_execve : 1;
    unsigned int in_iowait : 1;
    unsigned long nvcsw;
    unsigned long nivcsw;
    unsigned long min_flt;
    unsigned long maj_flt;
    struct thread_info thread_info;
    struct sched_entity se;
    struct sched_info sched_info;
    int pid;
    int tgid;
    uint64_t start_time;
    uint64_t self_exec_id;
    char comm[16];
    struct task_struct *group_leader;
    struct task_struct *real_parent;
    const struct cred *real_cred;
    struct uprobe_task *utask;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct mm_struct *mm;
};

struct linux_binprm {
    const char *filename;
};

struct irqaction {
    const char *name;
};

struct pcpu_hot {
    int preempt_count;
};

struct hw_perf_event {
    struct hrtimer hrtimer;
};

struct perf_event {
    struct hw_perf_event hw;
};

/* What the context of a perf event's program really points to. */
struct bpf_perf_event_data_kern {
    struct perf_event *event;
};

struct bpf_iter_meta {
    struct seq_file *seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

#pragma clang attribute pop
