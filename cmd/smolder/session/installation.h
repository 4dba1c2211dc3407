/* Finds smolder's other files, whether it runs from build/ or from an installed prefix. */
#pragma once

#define INSTALLATION_SHIM "lib/libsmolder-gpu.so"
#define INSTALLATION_HEAP_SHIM "lib/libsmolder-heap.so"

/* A path from the folder above the running program's, in memory that the caller frees. */
char *installation_path(const char *name);
