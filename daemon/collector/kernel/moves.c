#include "daemon/collector/kernel/moves.h"

#include <bpf/libbpf.h>

#include "bpf/abi.h"

/* The kernel never fills the last byte. */
#define RING_CAPACITY ((MOVE_RING_SIZE - 1) / (BPF_RINGBUF_HDR_SZ + sizeof(struct move_record)))

static int take_one(void *context, void *bytes, size_t size)
{
    struct moves *moves = context;
    struct perf_event_header header = {PERF_RECORD_MOVED,
                                       .size = (uint16_t)(sizeof(header) + size)};

    buffer_append_value(moves->records, header);
    buffer_append(moves->records, bytes, size);
    return --moves->room_left > 0 ? 0 : -ENOSPC;
}

int moves_init(struct moves *moves, int ring_map)
{
    moves->ring = ring_buffer__new(ring_map, take_one, moves, NULL);
    return moves->ring ? 0 : -errno;
}

void moves_deinit(struct moves *moves)
{
    ring_buffer__free(TAKE(moves->ring));
}

int moves_wakeup(const struct moves *moves)
{
    return ring_buffer__epoll_fd(moves->ring);
}

bool moves_take(struct moves *moves, struct buffer *records)
{
    moves->records = records;
    moves->room_left = RING_CAPACITY;
    ring_buffer__consume(moves->ring);
    return moves->room_left > 0;
}
