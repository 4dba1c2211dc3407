/*
 * The source of each process's context switch counts and perf event counts. It takes them from BPF
 * at the end of a slice, or every second. The counts go through the pipeline as samples with no
 * frames, so that the pipeline finds each process's service.
 */
#pragma once

#include "daemon/collector/pipeline/source.h"

extern const struct source counts_source;
