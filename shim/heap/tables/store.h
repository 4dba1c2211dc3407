/*
 * The buffer that the process shares now: making it, announcing it to collectors, and replacing it
 * when it is full or was the parent's. Only a thread that is inside the gate (gate.h) uses it.
 */
#pragma once

#include "shim/heap/tables/sites.h"

/* NULL if no buffer could be made. */
extern struct sites *store;

/* How many forks have led to this process. With that in their keys, its sites are its own. */
extern uint64_t store_generation;

/* For a new process. It keeps any live blocks that it has from its parent. */
void store_open(void);

/* Replaces a buffer that is nearly full. Pointers into it are then invalid. */
void store_make_room(void);

/* Under `smolder record`, waits until that has opened the buffer, so that no sample is missed. */
void store_await_reader(void);

void store_note_problem(enum heap_problem problem);
