/* One CPU's ring of perf records. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

struct perf_ring {
    struct perf_event_mmap_page *page;
};

/* Sets what every event that writes to one ring must agree on. Each record ends with its time. */
void perf_ring_describe(struct perf_event_attr *attributes);

int perf_ring_init(struct perf_ring *ring, int event);
void perf_ring_deinit(struct perf_ring *ring);

/* Appends the records that are waiting. Returns false if later ones may have found no room. */
bool perf_ring_take(struct perf_ring *ring, struct buffer *records);
