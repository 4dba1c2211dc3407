/*
 * Reads and defines kernel trace events through tracefs. If the host has not mounted tracefs, this
 * mounts it where no other process sees it. Main thread only.
 *
 * perf can create an unnamed probe, but a process that inherits such an event cannot fork. So our
 * probes are named events. If a collector is killed and leaves some behind, the next collector
 * removes them.
 */
#pragma once

#include <stdbool.h>

#include "lib/base/buffer.h"

enum tracefs_family {
    TRACEFS_UPROBES,
    TRACEFS_KPROBES,
    TRACEFS_FAMILY_COUNT,
};

/* A zeroed one is closed. */
struct tracefs {
    bool is_open;
    int root;
    /* Where each family is defined, or a negative errno. */
    int definitions[TRACEFS_FAMILY_COUNT];
    /* Sets our events apart from those of other collectors. */
    uint32_t tag;
    uint32_t event_count;
};

/* Does nothing if it is open. Logs any failure. */
int tracefs_open(struct tracefs *tracefs);

/* Removes our events, which must no longer be in use. */
void tracefs_close(struct tracefs *tracefs);

int tracefs_read(const struct tracefs *tracefs, const char *path, struct buffer *contents);

/*
 * Returns the id of a new event. Until it is in use only the lock keeps others from removing it.
 * `kind` and `place` are as the kernel's documentation has them, such as "p" and "/bin/sh:0x10".
 */
int tracefs_define(struct tracefs *tracefs, enum tracefs_family family, const char *kind,
                   const char *place);
void tracefs_lock(struct tracefs *tracefs);
void tracefs_unlock(struct tracefs *tracefs);

/* How many hits of our kprobes the kernel has skipped. */
uint64_t tracefs_count_misses(const struct tracefs *tracefs);
