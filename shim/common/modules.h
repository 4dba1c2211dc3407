/*
 * Finds the process's libraries in the dynamic loader's list, without taking the loader's lock.
 * Taking it could deadlock: its holder may be waiting for the GIL, which the calling thread may
 * hold. Any thread may call these functions.
 */
#pragma once

#include <limits.h>
#include <link.h>

#include "lib/unwind/cfi_table.h"

struct module {
    const struct link_map *library;
    /* The executable segment that was asked about. */
    uint64_t begin;
    uint64_t end;
    /* Empty if it has no .eh_frame_hdr. Its addresses are absolute. */
    struct cfi_table frames;
};

const struct link_map *modules_program(void);

/* The library after this one, or with NULL the program. `*count` starts at 0. */
const struct link_map *modules_next(const struct link_map *library, size_t *count);

/* Returns false if no library has code at this address. */
bool modules_find(uint64_t address, struct module *module);

/* Gives the path of the first library whose base name starts with `prefix`, if there is one. */
bool modules_find_path(const char *prefix, char path[PATH_MAX]);
