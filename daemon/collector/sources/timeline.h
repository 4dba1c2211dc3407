/* The scheduler's events, interrupts and queued work, for a timeline. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source timeline_source;
