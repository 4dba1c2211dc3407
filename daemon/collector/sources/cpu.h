/* CPU time, from a timer on each CPU. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source cpu_source;
