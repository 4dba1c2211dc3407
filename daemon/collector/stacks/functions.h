/* The Python code objects that BPF has sent, by key. Main thread only. */
#pragma once

#include "bpf/abi.h"
#include "daemon/collector/kernel/maps.h"
#include "lib/base/cursor.h"
#include "lib/base/map.h"
#include "lib/profile/profile.h"

struct python_codes {
    /* BPF's set of the keys that it need not send again. */
    struct kernel_map sent_map;
    struct map by_key;
    size_t size;
};

/* Takes a record from the ring. */
void python_codes_add(struct python_codes *codes, struct cursor bytes, uint64_t now);

/* Returns the frame in the profile, or 0 for one of CPython's own that is not to be shown. */
uint32_t python_codes_add_frame(struct python_codes *codes, const struct python_frame *frame,
                                uint64_t time, struct profile *profile);

/* Forgets those that have not been used for a while. */
void python_codes_sweep(struct python_codes *codes, uint64_t now);
