/*
 * Predicts which files a command will map, by searching as the kernel and the dynamic loader do.
 * The command's probes must be in place before its first instruction runs. Main thread only.
 */
#pragma once

#include "daemon/collector/kernel/request.h"
#include "daemon/collector/sources/probes/files.h"

struct probe_loader {
    struct probe_files *files;
    const struct launch_settings *launch;
    /* Borrowed, or -1 for our own. */
    int root;
};

/* For a script, its interpreter. NULL if there is no such command. */
struct probe_file *probe_loader_find_program(const struct probe_loader *loader, const char *name);

/* As dlopen in the program would, or NULL. The program may be NULL. */
struct probe_file *probe_loader_find_library(const struct probe_loader *loader,
                                             struct probe_file *program, const char *name);

/* Adds all that are loaded with it. */
void probe_loader_list_libraries(const struct probe_loader *loader, struct probe_file *program,
                                 struct probe_file_list *libraries);
