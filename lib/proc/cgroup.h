/* Finds a control group that a user has named, and the processes in it. */
#pragma once

#include "lib/base/input/units.h"

/*
 * Opens a cgroup v2 directory, named by its place in the file system or by its path within the
 * hierarchy. Fails with -ENOENT, or with -EMEDIUMTYPE for a directory that is not in cgroup v2.
 */
int cgroup_open(const char *path);

/* Appends those that we can see in it and in the cgroups below it. */
void cgroup_list_processes(int directory, struct number_list *pids);
