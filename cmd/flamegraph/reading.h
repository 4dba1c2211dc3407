/* Reads flamegraph's input files into a list of sources (sources.h). */
#pragma once

#include "cmd/flamegraph/sources.h"

/* Reads each file, and keeps what the settings ask for. Logs any failure. */
int sources_read(struct source_list *sources, const struct settings *settings);
