/* The files that flamegraph was given. */
#pragma once

#include "cmd/flamegraph/settings.h"

struct source {
    const char *path;
    /* Sealed, with one stream. */
    struct profile *profile;
    bool is_folded;
    bool counts_losses;
};

struct source_list {
    VECTOR_FIELDS(struct source);
};

#define AUTO_SOURCES CLEANUP(sources_deinit)

/* Reads each file, and keeps what the settings ask for. Logs any failure. */
int sources_read(struct source_list *sources, const struct settings *settings);
void sources_deinit(struct source_list *sources);
