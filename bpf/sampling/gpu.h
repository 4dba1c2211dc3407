/*
 * Tells the collector about each target in which a GPU shim is running. The shim's thread
 * repeatedly sets its own name to SHIM_THREAD_NAME, and this program watches for that. The signal
 * needs no socket or path, and reaches any number of collectors.
 */
#pragma once

#include "bpf/shared.h"
#include "bpf/targets.h"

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
