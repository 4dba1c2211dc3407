/* Time off the CPU, and what ended each wait. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source waits_source;
