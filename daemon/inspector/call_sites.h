/*
 * Finds the instructions at which a function's calls begin and end, so that probes can be put on
 * them. The kernel's own uretprobe is not used, because it replaces the return address. That kills
 * a process that throws an exception through the function or moves its stack.
 */
#pragma once

#include "daemon/inspector/search.h"

/* Each returns false if it has failed the search. */
bool call_sites_add_entry(struct search *search, struct extent function);
bool call_sites_add_returns(struct search *search, struct extent function);
