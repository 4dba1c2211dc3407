/*
 * Receives BPF's reports of code that mremap has moved, and presents them as perf records. perf has
 * no record of its own for mremap. Main thread only.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "lib/base/buffer.h"

/* The type of a perf record whose body is a struct move_record. The kernel's are all far lower. */
#define PERF_RECORD_MOVED UINT32_MAX

struct moves {
    struct ring_buffer *ring;
    /* Only during moves_take. */
    struct buffer *records;
    size_t room_left;
};

int moves_init(struct moves *moves, int ring_map);
void moves_deinit(struct moves *moves);

/* Readable when the ring is filling. */
int moves_wakeup(const struct moves *moves);

/* Appends those that are waiting, as perf records. Returns false if later ones may have been lost.
 */
bool moves_take(struct moves *moves, struct buffer *records);
