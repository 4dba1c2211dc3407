/*
 * Finds out what names a file's code would get, whether or not a sample is in it. The inspectors
 * read the file, as they do for a profile. Only the thread that holds a profile may call this.
 */
#pragma once

#include "lib/capture/file_namer.h"
#include "lib/profile/runtimes.h"

/* From the worst to the best. */
enum file_grade {
    GRADE_UNREAD,
    GRADE_NOT_ELF,
    /* It has no symbol table, and much of its code has no name. */
    GRADE_STRIPPED,
    GRADE_NAMES,
    /* It has tables of its own that give names and lines, as Go's do. */
    GRADE_LINES,
    GRADE_DWARF,
};

/* The caller owns it all, and frees it with appraised_files_deinit. */
struct appraised_file {
    char *path;
    /* A negative errno if it could not be opened. */
    int descriptor;
    struct file_identity identity;
    /* Where its code lies in the file. */
    uint64_t code_offset;
    uint64_t code_size;
    bool is_program;

    /* Results. */
    enum file_grade grade;
    /* For GRADE_STRIPPED: an estimate of how much of its code has a name. */
    unsigned named_percent;
    /* NULL unless it has a separate debug file. */
    char *debug_path;
    /* The runtime that a program's symbols show to be linked into it, or NULL. */
    const struct other_runtime *linked_runtime;
};

struct appraised_files {
    VECTOR_FIELDS(struct appraised_file);
    bool is_done;
};

void appraised_files_deinit(struct appraised_files *files);

/*
 * Call it with each of one process's profiles, before symbolizing. The profile's files lead to the
 * process's root directory, so the results are final after the first profile that has a file.
 */
void appraisal_run(struct file_namer *namer, const struct profile *unnamed,
                   struct appraised_files *files);
