/*
 * Finds a function's landings: the instructions to which calls of it from the same file return. A
 * probe sees a call end there if the function left by a jump that cannot be followed, such as a
 * tail call into a library.
 */
#pragma once

#include "daemon/inspector/search.h"

/* Adds none if there are many. Returns how many it added. */
size_t landings_add(struct search *search, uint64_t function);
