/*
 * Writes a file that replaces an existing one only when it is complete, so that a failure or a
 * signal leaves the old file intact. Pipes, devices and "-" are written to directly.
 */
#pragma once

struct staged_file {
    int descriptor;
    /* What it will replace, with links resolved. NULL if it is written directly. */
    char *target;
    /* Its name meanwhile, on a file system that cannot make a file without one. */
    char *temporary;
};

/* Call staged_file_deinit even if it fails. */
int staged_file_init(struct staged_file *file, const char *path);
int staged_file_commit(struct staged_file *file);

/* Discards it, unless it was committed. */
void staged_file_deinit(struct staged_file *file);
