/*
 * Controls the collector as a child process: resumes it, detects that it is stuck, and ends it. All
 * of this still works after the front end has lost the privilege to call kill(2) on it. One thread
 * calls these functions.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed one stands for no process. */
struct collector_process {
    pid_t pid;
    /* A byte written to this pipe makes the kernel signal the collector. */
    int signaller[2];

    uint64_t cpu_time;
    /* When `cpu_time` was last seen to change. */
    uint64_t ran_at;
    bool is_stuck;
};

/* Call it before giving up privilege. */
int collector_process_init(struct collector_process *process, pid_t pid);

/* Sends SIGCONT, in case it has been stopped. */
void collector_process_resume(struct collector_process *process);

/* Call it repeatedly. It is true once the collector has not run for `limit`, and stays so. */
bool collector_process_is_stuck(struct collector_process *process, uint64_t limit);

/*
 * Waits for it to exit, and kills it at the deadline or once it has not run for `stuck_limit`.
 * Never waits for a thread that is stuck in the kernel. Leaves `process` zeroed.
 */
void collector_process_end(struct collector_process *process, uint64_t deadline,
                           uint64_t stuck_limit);
