/*
 * Avoids double counting when the inputs are files from a daemon's history. A history contains the
 * same window more than once: in a rollup, and in the files that the rollup was made from.
 */
#pragma once

#include <stddef.h>

/*
 * Removes each path whose windows are included in another of the files from the same directory, and
 * logs that. Returns how many paths are left.
 */
size_t overlap_drop_parts(char **paths, size_t count);

/* The length of the directory in the path of a history's file, plus 1, or 0 for any other file. */
size_t overlap_history_prefix(const char *path);
