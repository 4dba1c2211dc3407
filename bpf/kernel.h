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

#define PF_EXITING 0x00000004
#define PF_KTHREAD 0x00200000
#define PID_LEVEL_LIMIT 32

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

struct inode {
    unsigned long i_ino;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
};

struct vm_area_struct {
    struct file *vm_file;
};

struct mm_struct {
    unsigned long start_code;
    unsigned long start_brk;
    unsigned long start_stack;
    struct file *exe_file;
};

struct css_set {
};

struct thread_struct {
    unsigned long fsbase;
};

struct task_struct {
    unsigned int flags;
    unsigned int in_execve : 1;
    int pid;
    int tgid;
    uint64_t start_time;
    uint64_t self_exec_id;
    char comm[16];
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct css_set *cgroups;
    struct mm_struct *mm;
    struct thread_struct thread;
};

#pragma clang attribute pop
