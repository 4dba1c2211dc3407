/* A daemon's history holds the same windows more than once: in rollups, and in their parts. */
#pragma once

#include <stddef.h>

/* Removes the paths that another beside them includes, says so, and returns how many are left. */
size_t overlap_drop_parts(char **paths, size_t count);
