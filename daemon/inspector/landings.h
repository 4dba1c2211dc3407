/*
 * The instructions to which a file's own calls of a function return. They are where a call ends if
 * the function has left by a jump that cannot be followed, as a tail call into a library is.
 */
#pragma once

#include "daemon/inspector/search.h"

/* Adds none if there are many. Returns how many it added. */
size_t landings_add(struct search *search, uint64_t function);
