/*
 * Runs the command that is being profiled. The child is forked first and held before its exec, so
 * that the collector knows its pid before it runs. Main thread only, and before any other thread
 * exists.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* As in a shell, a command that a signal killed has this status plus the signal's number. */
#define CHILD_STATUS_SIGNALLED 128

struct child {
    /* 0 if there is none. */
    pid_t pid;
    int gate;
};

/* Under sudo, it will run as the caller. `preloads` is NULL, or from heap_target.h. Logs any
 * failure. */
int child_fork(struct child *child, char **command, const char *preloads,
               bool keeps_off_standard_output);

/* Lets it run. Returns false if it could not be executed, which has been reported. */
bool child_release(struct child *child);

/* Waits for it to end, which it does at once if never released. Returns a shell's exit status. */
int child_wait(struct child *child);
