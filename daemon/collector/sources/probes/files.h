/*
 * Opens the files that may contain what a probe names, and asks an inspector about them. All of
 * this happens before sampling begins, so it is allowed to block. Main thread only.
 */
#pragma once

#include "daemon/collector/stacks/inspectors.h"
#include "lib/ipc/inspector_client.h"
#include "lib/ipc/inspector_messages.h"

struct probe_file {
    int descriptor;
    /* Where its paths lead from, or -1 for our own. */
    int root;
    char *path;
    struct file_identity identity;
    /* As /proc/PID/maps has them, or 0. */
    uint64_t mapped_device;
    uint64_t mapped_inode;

    bool has_listed_needs;
    struct buffer needs;
};

/* Borrows its files. */
struct probe_file_list {
    VECTOR_FIELDS(struct probe_file *);
};

struct probe_files {
    struct inspectors *inspectors;
    struct inspector_client client;
    /* Owned. No file is here twice. */
    struct probe_file_list all;
};

/* The strings are borrowed from the file. */
struct file_needs {
    const char *build_id;
    const char *rpath;
    const char *runpath;
    struct cursor libraries;
};

void probe_files_init(struct probe_files *files, struct inspectors *inspectors);
void probe_files_deinit(struct probe_files *files);

/* Takes the descriptor, or the failure to get one, for which it returns NULL. */
struct probe_file *probe_files_adopt(struct probe_files *files, int descriptor, int root,
                                     const char *path);

/* NULL unless a regular file is there. */
struct probe_file *probe_files_open(struct probe_files *files, int root, const char *path);

/* Returns false unless it is ELF for our architecture. */
bool probe_files_read_needs(struct probe_files *files, struct probe_file *file,
                            struct file_needs *needs);

/* Gives an INSPECTOR_LOCATED. */
int probe_files_locate(struct probe_files *files, struct probe_file *file, enum place_kind kind,
                       const char *provider, const char *name, struct message *answer);

/* Does nothing if the file is NULL or is there already. */
void probe_file_list_add(struct probe_file_list *list, struct probe_file *file);
