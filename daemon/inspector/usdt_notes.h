/* Finds USDT probe sites in .note.stapsdt, which <sys/sdt.h> and similar tools write. */
#pragma once

#include "daemon/inspector/search.h"

/* Returns false if it has failed the search. */
bool usdt_notes_add_sites(struct search *search, const char *provider, const char *name);
