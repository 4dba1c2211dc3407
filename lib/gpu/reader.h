/*
 * Reads the buffer that one process's shim shares (records.h), alongside any other readers. The
 * process may write anything there at any time, so each record is copied before it is examined. One
 * thread at a time.
 *
 * Only the header is mapped. If the ring were mapped, its pages would count as our memory, and we
 * would be the ones to allocate any page that the process had left unallocated.
 */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/cursor.h"
#include "lib/gpu/records.h"

struct gpu_buffer {
    struct gpu_header *header;
    /* If this is -1, the ring is read from behind the header, as the process itself can. */
    int file;
};

struct gpu_reader {
    struct gpu_header *header;
    int file;
    /* NULL while every slot is another reader's. */
    struct gpu_reader_slot *slot;
    uint64_t owner;
    uint64_t position;
    /* Where this pass is to end, so that a process cannot keep it going. */
    uint64_t pass_end;
    uint64_t stuck_since;
    uint64_t counters[GPU_COUNTER_COUNT];
    /* During a pass, a copy of some records, and the part of it that is yet to be read. */
    struct buffer chunk;
    struct cursor unread;

    /* Times that records were skipped. The owner takes and clears this. */
    uint64_t skips;
};

/*
 * Takes the descriptor, unless it fails: with -EPROTO for a later version's, and with -EBADMSG for
 * what is no such buffer. Closing takes a zeroed one too.
 */
int gpu_buffer_open(int descriptor, struct gpu_buffer *buffer);
void gpu_buffer_close(struct gpu_buffer *buffer);

/* Borrows the buffer, and starts at the oldest record that is left. */
void gpu_reader_init(struct gpu_reader *reader, struct gpu_buffer buffer, uint64_t now);
void gpu_reader_deinit(struct gpu_reader *reader);

/* A pass is gpu_reader_next until it returns 0, between these two. It must be made every second. */
void gpu_reader_begin_pass(struct gpu_reader *reader, uint64_t now);
void gpu_reader_end_pass(struct gpu_reader *reader, uint64_t now);

static inline bool gpu_reader_has_unread(const struct gpu_reader *reader)
{
    return reader->header->head != reader->position;
}

/* Ends the pass early, and leaves the rest for the next. Returns whether there was any. */
bool gpu_reader_cut_pass(struct gpu_reader *reader);

/* Returns the record's type. Its bytes are valid until the next call. */
uint32_t gpu_reader_next(struct gpu_reader *reader, struct cursor *record);

/* How much a counter has grown since this was last asked. */
uint64_t gpu_reader_take_count(struct gpu_reader *reader, enum gpu_counter counter);

/* Has the shim forget its unwind rules and send every definition again. */
void gpu_reader_begin_epoch(struct gpu_reader *reader, uint64_t now);

/* Whether the header is still what a shim would have written. */
bool gpu_reader_is_intact(const struct gpu_reader *reader);
