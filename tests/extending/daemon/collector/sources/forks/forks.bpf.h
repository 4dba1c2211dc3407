/* Takes the stack of a thread that starts a process or a thread. */
#pragma once

#include "bpf/capture/capture.h"

DEFINE_TWIN(sample_fork);

SEC("tp_btf/sched_process_fork")
int BPF_PROG(sample_fork)
{
    HAND_TO_TWIN(sample_fork, ctx);

    uint32_t pid = current_target_pid();

    if (pid && capture_begin(CAPTURE_FORKS, bpf_get_current_task_btf(), pid, SOURCE_FORKS, 1))
        capture_finish(CAPTURE_FORKS);
    return 0;
}
