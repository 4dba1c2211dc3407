/*
 * Finds a file's debug information. It looks in the file itself, then by build id or .gnu_debuglink
 * under the process's root and the host's, and on debuginfod servers. An inspector verifies each
 * file that is found. Only the thread that holds a profile from the collector may use it.
 */
#pragma once

#include "lib/capture/collector_link.h"
#include "lib/capture/debuginfod.h"
#include "lib/ipc/inspector_client.h"
#include "lib/ipc/inspector_messages.h"

/* What an inspector said of an ELF file. The strings are allocated, and empty where it has none. */
struct elf_facts {
    struct file_description description;
    char *build_id;
    char *link;
    char *shared_build_id;
    char *shared_path;
};

enum debug_origin {
    DEBUG_NOWHERE,
    DEBUG_IN_FILE_ITSELF,
    DEBUG_IN_PROCESS_ROOT,
    DEBUG_IN_HOST_ROOT,
    DEBUG_DOWNLOADED,
};

/* Where a debug file was found, so that it can be opened again rather than held. */
struct debug_place {
    enum debug_origin origin;
    /* A path, or for a download, the build id. */
    char *name;
    struct file_identity identity;
};

struct debug_files {
    struct debug_place debug;
    /* dwz's file. */
    struct debug_place shared;
    bool has_dwarf;
    /* A download is under way, so searching again soon may find more. */
    bool is_awaited;
    /* The search ran out of time, so what it did not find may be there. */
    bool is_unfinished;
};

struct debug_search {
    int collector;
    struct inspector_client *inspector;
    /* NULL if it is off. */
    struct debuginfod *debuginfod;
    uint32_t handle;
    const struct open_file *file;
    /* Until when to wait for a download, and for anything else. */
    uint64_t download_deadline;
    uint64_t deadline;
};

/* Describes the file itself. Fails with -ENOEXEC if it is not ELF, and -ESTALE if it has changed.
 */
int debug_search_describe(const struct debug_search *search, struct elf_facts *facts);
void elf_facts_deinit(struct elf_facts *facts);

void debug_search_run(const struct debug_search *search, const char *path,
                      const struct elf_facts *facts, struct debug_files *found);
void debug_files_deinit(struct debug_files *files);

/* Gives no file if it has gone or changed. */
struct open_file debug_search_reopen(const struct debug_search *search,
                                     const struct debug_place *place);
