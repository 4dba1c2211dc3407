/*
 * The instructions at which calls of a function begin, and those at which they end. A return probe
 * of the kernel's own kind would replace the return address, which kills a process that throws an
 * exception through the function or moves its stack.
 */
#pragma once

#include "daemon/inspector/search.h"

/* Each returns false if it has failed the search. */
bool call_sites_add_entry(struct search *search, struct extent function);
bool call_sites_add_returns(struct search *search, struct extent function);
