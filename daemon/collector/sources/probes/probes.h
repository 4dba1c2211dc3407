/*
 * The source for the user's probes. It records their events, and stacks if a probe asks for them.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source probes_source;
