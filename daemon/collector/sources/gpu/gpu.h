/*
 * The source of GPU time. It follows the processes that use CUDA: those whose shim announces
 * itself, and those that a sample shows to have loaded the driver. GPU records arrive late, so this
 * source keeps slices open for them. Main thread only.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source gpu_source;
