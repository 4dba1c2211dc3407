/* Keeps the workings of probes out of kernel stacks. Main thread only. */
#pragma once

#include "daemon/collector/sources/probes/probes.h"
#include "daemon/collector/sources/waits/wakers.h"

/* Takes any sample that has just come from the ring. */
void probe_stacks_trim(const struct probes *probes, const struct wakers *wakers,
                       struct sample *sample);
