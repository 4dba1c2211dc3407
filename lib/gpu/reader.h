/*
 * Reads one process's shared buffer, beside any other readers. The process may write anything there
 * at any time, so each record is copied before it is looked at. One thread at a time.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/gpu/records.h"

struct gpu_reader {
    struct gpu_header *header;
    /* NULL while every slot is another reader's. */
    struct gpu_reader_slot *slot;
    uint64_t owner;
    uint64_t position;
    /* Where this pass is to end, so that a process cannot keep it going. */
    uint64_t pass_end;
    uint64_t stuck_since;
    uint64_t counters[GPU_COUNTER_COUNT];
    struct buffer record;

    /* Times that records were skipped. The owner takes and clears this. */
    uint64_t skips;
};

/* Fails with -EPROTO for another version's, and with -EBADMSG for what is no such buffer. */
int gpu_buffer_map(int descriptor, struct gpu_header **header);
void gpu_buffer_unmap(struct gpu_header *header);

/* Borrows the buffer, and starts at the oldest record that is left. */
void gpu_reader_init(struct gpu_reader *reader, struct gpu_header *header, uint64_t now);
void gpu_reader_deinit(struct gpu_reader *reader);

/* A pass is gpu_reader_next until it returns 0, between these two. It must be made every second. */
void gpu_reader_begin_pass(struct gpu_reader *reader, uint64_t now);
void gpu_reader_end_pass(struct gpu_reader *reader, uint64_t now);

/* Returns the record's type. Its bytes are valid until the next call. */
uint32_t gpu_reader_next(struct gpu_reader *reader, struct cursor *record);

/* How much a counter has grown since this was last asked. */
uint64_t gpu_reader_take_count(struct gpu_reader *reader, enum gpu_counter counter);

/* Has the shim forget its unwind rules and send every definition again. */
void gpu_reader_begin_epoch(struct gpu_reader *reader, uint64_t now);

/* Whether the header is still what a shim would have written. */
bool gpu_reader_is_intact(const struct gpu_reader *reader);
