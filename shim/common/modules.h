/*
 * Finds the process's libraries in the dynamic loader's list, without taking the loader's lock.
 * Taking it could deadlock: its holder may be waiting for the GIL, which a launching thread may
 * hold. Any thread may call these functions.
 */
#pragma once

#include <limits.h>

#include "lib/unwind/cfi_table.h"

struct module {
    /* The executable segment that was asked about. */
    uint64_t begin;
    uint64_t end;
    /* Empty if it has no .eh_frame_hdr. Its addresses are absolute. */
    struct cfi_table frames;
};

/* Call once, before the others. This alone takes the lock. */
void modules_init(void);

/* Returns false if no library has code at this address. */
bool modules_find(uint64_t address, struct module *module);

/* Gives the path of the first library whose base name starts with `prefix`, if there is one. */
bool modules_find_path(const char *prefix, char path[PATH_MAX]);
