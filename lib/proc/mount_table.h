/* Describes a mount from /proc/PID/mountinfo, without making any call on the file system itself. */
#pragma once

#include <stdint.h>

/* Returns "POINT (TYPE, from SOURCE)" for the device's first mount, for the caller to free, or
 * NULL. */
char *mount_table_describe(uint32_t task, uint64_t device);
