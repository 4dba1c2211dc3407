/*
 * Each process's switches and its count of each event, taken from BPF at the end of a slice or each
 * second. They go through the pipeline with no frames, which finds out each process's service.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source counts_source;
