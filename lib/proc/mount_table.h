/* Names a file system from /proc/PID/mountinfo, which asks nothing of the file system itself. */
#pragma once

#include <stdint.h>

/* Returns "POINT (TYPE, from SOURCE)" for the device's first mount, for the caller to free, or
 * NULL. */
char *mount_table_describe(uint32_t task, uint64_t device);
