/*
 * Checks that this host can be profiled, so that an error names the cause and not a symptom. It
 * also reads and raises the host's limits.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Logs what is wrong and what to do about it. */
int host_check(void);

/* The inode number that identifies our PID namespace. */
uint32_t host_pid_namespace(void);

/* Raises the limit on descriptors as far as it goes, and returns it. */
uint64_t host_raise_descriptor_limit(void);

/*
 * The same, and has the kernel make room for this many. Call it before any thread is started: after
 * that, each doubling of the table stalls its caller for about 10 ms.
 */
void host_reserve_descriptors(uint64_t count);

/* A kernel stack of this many frames may have been cut short. */
uint32_t host_kernel_frame_limit(void);
