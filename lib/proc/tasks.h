/* Reads information about processes and threads from /proc. */
#pragma once

#include <stdbool.h>

#include "lib/base/input/units.h"

/* Appends the pid of every process. */
int tasks_list_processes(struct number_list *pids);

/* Appends the id of each of a process's threads. */
int tasks_list_threads(uint32_t pid, struct number_list *tids);

/* How far its monotonic clock is ahead of the host's, in nanoseconds. */
int64_t tasks_clock_offset(uint32_t pid);

struct task_status {
    /* The process that the task belongs to, as we see it and as it sees itself. */
    uint32_t pid;
    uint32_t own_pid;
    uint32_t own_tid;
    uint32_t parent_pid;
    uint32_t real_user;
    /* Who owns the files that it makes. */
    uint32_t user;
    uint32_t group;
};

/* Fails with -ENOENT if there is no such task. */
int tasks_read_status(uint32_t task, struct task_status *status);

#define VARIABLE_VALUE_LIMIT 256

/* Gives each named variable's value, cut to the limit, for the caller to free, or NULL. */
int tasks_read_variables(uint32_t task, const char *const *names, size_t count, char **values);

/* Where a link such as "exe" or "root" leads, for the caller to free, or NULL. */
char *tasks_read_link(uint32_t task, const char *name);

/* After chroot, /proc gives a path from our root. This gives it from the task's, which may be NULL.
 */
const char *tasks_path_within(const char *root, const char *path);

/* The path of its program from its own root, for the caller to free, or NULL. It can hang. */
char *tasks_read_program(uint32_t task);

/* Opens the memory of one of a process's threads for reading. It can hang. */
int tasks_open_memory(uint32_t pid, uint32_t tid);

/* Returns how much could be read. It can hang. */
size_t tasks_read_memory(uint32_t task, void *destination, size_t size, uint64_t address);
