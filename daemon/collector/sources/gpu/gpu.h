/*
 * Follows the processes that use CUDA: those whose shims make themselves known, and those that
 * samples show to have the driver. Records come late, so slices are held open for them. Main thread
 * only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source gpu_source;
