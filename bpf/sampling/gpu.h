/*
 * Tells the collector of each target that has a GPU shim at work. A shim's thread keeps giving
 * itself one name, which needs no socket or path, and is heard by however many collectors there
 * are.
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
