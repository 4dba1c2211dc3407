/* The user's probes: their events, and the stacks of those that take one. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source probes_source;
