/* The perf events that the user asked for, sampled or only counted, on each CPU. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source events_source;
