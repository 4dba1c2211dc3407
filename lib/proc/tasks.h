/* What /proc says about the processes that we can see. */
#pragma once

#include <stdbool.h>

#include "lib/base/units.h"

/* Appends the pid of every process. */
int tasks_list_processes(struct number_list *pids);

/* The process that a task belongs to, and its parent. Fails with -ENOENT if there is no such task.
 */
int tasks_read_family(uint32_t task, uint32_t *pid, uint32_t *parent_pid);

/* The path of the program that a task runs, for the caller to free, or NULL. */
char *tasks_read_program(uint32_t task);
