/*
 * Makes the memory that a shim shares with collectors. They open it through /proc/PID/map_files, so
 * the process needs no socket and keeps no descriptor. The memory outlives the process for as long
 * as a collector has it open.
 */
#pragma once

#include <stddef.h>

/*
 * Returns it, or NULL and sets errno. It has a lock that lasts for as long as it is mapped, which
 * shows a collector when the process has ended.
 */
void *sharing_create(const char *name, size_t size);
