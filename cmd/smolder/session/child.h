/*
 * The command that is profiled. It is forked first and held, so that the collector knows its pid
 * before it runs. Main thread only, and before any other thread exists.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* As in a shell, this plus the signal is the status of a command that one ended. */
#define CHILD_STATUS_SIGNALLED 128

struct child {
    /* 0 if there is none. */
    pid_t pid;
    int gate;
};

/* Under sudo, it will run as the caller. Logs any failure. */
int child_fork(struct child *child, char **command, bool keeps_off_standard_output);

/* Lets it run. Returns false if it could not be executed, which has been reported. */
bool child_release(struct child *child);

/* Waits for it to end, which it does at once if never released. Returns a shell's exit status. */
int child_wait(struct child *child);
