#include "shim/gpu/buffer.h"

#include <errno.h>
#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/base/macros.h"
#include "lib/runtime/chain/walkers.h"
#include "shim/common/sharing.h"

struct gpu_header *shared;

/* Records may be written up to this position. */
static _Atomic uint64_t limit = GPU_RING_SIZE;

int buffer_create(void)
{
    struct gpu_header *header = sharing_create_sealed(GPU_NAME, GPU_BUFFER_SIZE);
    if (!header)
        return -errno;

    header->version = GPU_VERSION;
    header->walkers_checksum = chain_walkers_checksum;
    header->magic = GPU_MAGIC;
    shared = header;
    return 0;
}

void buffer_abandon(void)
{
    if (shared)
        munmap(TAKE(shared), GPU_BUFFER_SIZE);
}

/* With no reader the limit stays, which keeps the oldest records for the first that comes. */
static uint64_t raise_limit(void)
{
    uint64_t slowest = UINT64_MAX;

    for (size_t i = 0; i < GPU_READER_LIMIT; i++) {
        if (shared->readers[i].owner)
            slowest = MINIMUM(slowest, atomic_load(&shared->readers[i].position));
    }

    if (slowest != UINT64_MAX)
        limit = slowest + GPU_RING_SIZE;
    return limit;
}

void *buffer_reserve(struct reservation *reservation, enum gpu_record_type type, size_t size)
{
    uint64_t whole = (size + 2 * sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    uint64_t position = atomic_load_explicit(&shared->head, memory_order_relaxed);

    do {
        if (whole > GPU_RECORD_LIMIT ||
            (position + whole > limit && position + whole > raise_limit()))
            return NULL;
    } while (!atomic_compare_exchange_weak(&shared->head, &position, position + whole));

    uint64_t *ring = (uint64_t *)((char *)shared + GPU_HEADER_SIZE);
    reservation->start = &ring[position % GPU_RING_SIZE / sizeof(uint64_t)];
    reservation->word = gpu_record_word(position, type, whole);
    return reservation->start + 1;
}

bool buffer_watch_readers(unsigned patience_in_ticks)
{
    static uint64_t last_beats[GPU_READER_LIMIT];
    static unsigned silent_ticks[GPU_READER_LIMIT];
    bool has_reader = false;

    for (size_t i = 0; i < GPU_READER_LIMIT; i++) {
        struct gpu_reader_slot *slot = &shared->readers[i];
        uint64_t owner = slot->owner;
        uint64_t beat = slot->beat;

        silent_ticks[i] = owner && beat == last_beats[i] ? silent_ticks[i] + 1 : 0;
        last_beats[i] = beat;
        if (silent_ticks[i] > patience_in_ticks)
            atomic_compare_exchange_strong(&slot->owner, &owner, 0);
        has_reader |= slot->owner != 0;
    }

    raise_limit();
    return has_reader;
}

void buffer_empty(void)
{
    uint64_t head = shared->head;

    shared->oldest = head;
    madvise((char *)shared + GPU_HEADER_SIZE, GPU_BUFFER_SIZE - GPU_HEADER_SIZE, MADV_REMOVE);
    limit = head + GPU_RING_SIZE;
}
