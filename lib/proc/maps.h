/* Reads /proc/PID/maps, a line at a time. That takes the process's memory lock, so it can hang. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "lib/base/cleanup.h"

struct maps_entry {
    uint64_t begin;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    bool is_executable;
    /* Valid until the next entry is read. */
    const char *name;
};

struct maps_reader {
    FILE *file;
    size_t size_read;
    char line[PATH_MAX + 128];
};

#define AUTO_MAPS CLEANUP(maps_reader_deinit)

/* Any thread's id will do. The reader needs freeing even if this fails. */
int maps_reader_init(struct maps_reader *reader, uint32_t task);
void maps_reader_deinit(struct maps_reader *reader);

bool maps_next(struct maps_reader *reader, struct maps_entry *entry);

/* Reads on to the entry that holds an address. */
bool maps_find(struct maps_reader *reader, uint64_t address, struct maps_entry *entry);
