/* Turns the probe hits that BPF sends into timeline events. Main thread only. */
#pragma once

#include "daemon/collector/pipeline/slices.h"
#include "daemon/collector/sources/probes/attachment.h"

/* Takes a record from the ring. */
void probe_hits_accept(struct probes *probes, struct slices *slices, struct cursor bytes);

/* Takes the hit that came with a sample, and that sample's total. */
void probe_hits_add(struct probes *probes, struct slice *slice, struct cursor bytes,
                    struct profile_total total);
