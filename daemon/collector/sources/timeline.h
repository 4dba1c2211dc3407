/* The source of a timeline's scheduler events, interrupts and workqueue items. */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source timeline_source;
