/* The sites that <sys/sdt.h> and its like describe in .note.stapsdt. */
#pragma once

#include "daemon/inspector/search.h"

/* Returns false if it has failed the search. */
bool usdt_notes_add_sites(struct search *search, const char *provider, const char *name);
