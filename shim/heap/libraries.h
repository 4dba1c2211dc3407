/*
 * Notices when a library that a sampled stack passes through is unloaded, since its addresses may
 * then go to another. The loader frees a library's link_map last, so that is followed like a block.
 * Any thread that is at work (gate.h) may call these functions.
 */
#pragma once

#include "shim/common/modules.h"

/* It changes when one is unloaded. */
extern _Atomic uint64_t libraries_salt;

/* Call outside the gate. */
void libraries_meet(const struct module *module);

/* Whether freeing this block may mean that a library has gone. Any thread may call this. */
bool libraries_has(const void *block);

/* Call inside the gate. */
void libraries_note_freed(const void *block);
