#include "daemon/collector/kernel/perf_ring.h"

#include <limits.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "daemon/collector/kernel/sizes.h"

#define RING_SIZE (sizes_of_host()->record_ring)
#define LARGEST_RECORD (PATH_MAX + 256)

void perf_ring_describe(struct perf_event_attr *attributes)
{
    attributes->sample_type = PERF_SAMPLE_TIME;
    attributes->sample_id_all = 1;
    attributes->use_clockid = 1;
    attributes->clockid = CLOCK_MONOTONIC;
}

int perf_ring_init(struct perf_ring *ring, int event)
{
    void *memory =
        mmap(NULL, getpagesize() + RING_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);

    if (memory == MAP_FAILED)
        return -errno;

    ring->page = memory;
    return 0;
}

void perf_ring_deinit(struct perf_ring *ring)
{
    if (ring->page)
        munmap(TAKE(ring->page), getpagesize() + RING_SIZE);
}

bool perf_ring_take(struct perf_ring *ring, struct buffer *records)
{
    const char *data = (const char *)ring->page + getpagesize();
    uint64_t tail = ring->page->data_tail;
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    if (head == tail)
        return true;

    size_t start = tail % RING_SIZE;
    size_t before_wrap = MINIMUM(head - tail, RING_SIZE - start);
    buffer_append(records, data + start, before_wrap);
    buffer_append(records, data, head - tail - before_wrap);
    __atomic_store_n(&ring->page->data_tail, head, __ATOMIC_SEQ_CST);

    /* The kernel owns up to a loss only with the next record that it writes, which is too late. */
    head = __atomic_load_n(&ring->page->data_head, __ATOMIC_SEQ_CST);
    return head - tail < RING_SIZE - LARGEST_RECORD;
}
