/*
 * Tells the collector about each target in which a shim is running. A shim signals by naming its
 * thread, which needs no socket or path, and reaches any number of collectors.
 */
#pragma once

#include "bpf/shared.h"
#include "bpf/targets.h"

/* The GPU shim's own thread takes the name SHIM_THREAD_NAME again and again. */
SEC("tp_btf/task_rename")
int BPF_PROG(follow_rename, struct task_struct *task, const char *name)
{
    static const char wanted[] = SHIM_THREAD_NAME;
    struct shim_record record = {RECORD_SHIM};

    bpf_probe_read_kernel_str(record.task.thread, COMM_SIZE, name);
    for (uint32_t i = 0; i < sizeof(wanted); i++) {
        if (record.task.thread[i] != wanted[i])
            return 0;
    }

    uint32_t pid = target_pid(task);
    if (pid == 0)
        return 0;

    record.time = bpf_ktime_get_ns();
    identify(&record.task, task, pid);
    bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP);
    return 0;
}

/* The heap shim has no thread. It keeps the caller's name, and passes more arguments to prctl. */
SEC("tp_btf/task_rename")
int BPF_PROG(follow_heap_shim)
{
    struct task_struct *task = bpf_get_current_task_btf();
    const arch_registers *call = (const arch_registers *)bpf_task_pt_regs(task);
    struct shim_record record = {RECORD_HEAP_SHIM};

    if (arch_system_call_argument(call, 2) != HEAP_SHIM_SIGNATURE)
        return 0;

    uint32_t pid = target_pid(task);
    if (pid == 0)
        return 0;

    record.time = bpf_ktime_get_ns();
    record.place = arch_system_call_argument(call, 3);
    identify(&record.task, task, pid);
    if (bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
        __sync_fetch_and_add(&counters.heap_shims_unheard, 1);
    return 0;
}
