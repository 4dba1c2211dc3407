/* A test double for a BPF map. Its keys are 4 or 8 bytes long. */
#pragma once

#include "daemon/collector/kernel/maps.h"

/* An empty one that holds up to `capacity` entries. It lasts until fake_maps_reset. */
struct kernel_map fake_map_create(size_t key_size, size_t value_size, size_t capacity);

/* NULL if the key is not there. */
const void *fake_map_get(struct kernel_map map, unsigned long key);

void fake_maps_reset(void);
