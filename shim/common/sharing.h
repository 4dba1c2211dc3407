/*
 * Makes the memory that a shim shares with collectors. They open it through /proc/PID/map_files, so
 * the process needs no socket and keeps no descriptor. The memory outlives the process for as long
 * as a collector has it open.
 */
#pragma once

#include <stddef.h>

/*
 * Returns memory that a collector may only copy from, or NULL and sets errno. Making it needs no
 * descriptor, and no call that a seccomp filter is likely to forbid.
 */
void *sharing_create(size_t size);

/* The same for memory that has a name and cannot shrink, so that a collector may map it. */
void *sharing_create_sealed(const char *name, size_t size);
