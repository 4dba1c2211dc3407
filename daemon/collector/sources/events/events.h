/* The source that opens the user's perf events on each CPU, to be sampled or only counted. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source events_source;
