/*
 * Opens files on behalf of profiled processes, whose paths are hostile and whose file systems may
 * hang. Only regular files are ever opened.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A file that a process has, or had, mapped. */
struct mapped_file_query {
    uint32_t pid;
    uint32_t tid;
    uint32_t parent_pid;
    uint64_t begin;
    uint64_t end;
    /* Any mapped address that is in use. */
    uint64_t address;
    /* As a mapping record or /proc/PID/maps gave them, which need not be as stat does. */
    uint64_t device;
    uint64_t inode;
    const char *path;
    /* In Unix nanoseconds, a time at which it was in use. */
    uint64_t used_at;
};

/*
 * Returns a descriptor for that very file, even if it was deleted or its process has gone. Fails
 * with -EACCES only if the process still has it.
 */
int opener_open_mapped(const struct mapped_file_query *query);

/*
 * The same in two steps, for a process that lives. The first returns an O_PATH descriptor, and asks
 * nothing of the file's own file system. The second takes that over, and needs no privilege.
 */
int opener_locate_mapped(const struct mapped_file_query *query);
int opener_open_located(int located, const struct mapped_file_query *query);

/* Between those steps. It asks no server, and on overlayfs and btrfs may say no for any device. */
bool opener_is_on_device(int located, uint64_t device);

/* The last step, for when those have failed. If this fails too, it returns their `error`. */
int opener_open_by_path(const struct mapped_file_query *query, int error);

/* Opens for writing too what a task has mapped at just these addresses, if that is in memory. */
int opener_open_shared_memory(uint32_t task, uint64_t begin, uint64_t end);

/* Returns a descriptor for a task's root directory. */
int opener_open_root(uint32_t task);

/* The same for the process that mapped a file, but fails if its root is our own. */
int opener_open_foreign_root(const struct mapped_file_query *query);

/* For a path that our own user gave. */
int opener_open_own(const char *path);

/* Resolves a path, and any link on the way, without leaving a root. */
int opener_open_in_root(int root, const char *path);
