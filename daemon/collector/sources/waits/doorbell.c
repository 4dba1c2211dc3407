#include "daemon/collector/sources/waits/doorbell.h"

#include <bpf/bpf.h>
#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/event/event.h"

#define RING_SIZE (2 * 4096)

/* The map and the mapping each keep the event, so its descriptor is not needed. */
int doorbell_open(struct doorbell *doorbell, int map, uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_BPF_OUTPUT,
        .sample_type = PERF_SAMPLE_RAW,
        .sample_period = 1,
        .wakeup_events = 1,
    };
    AUTO_CLOSE int event = event_open(&attributes, (int)cpu);
    if (event < 0)
        return event;

    /* A ring that its reader cannot write to is overwritten rather than filled. */
    void *ring = mmap(NULL, RING_SIZE, PROT_READ, MAP_SHARED, event, 0);
    if (ring == MAP_FAILED)
        return -errno;

    doorbell->ring = ring;
    return bpf_map_update_elem(map, &cpu, &event, BPF_ANY);
}

void doorbell_close(struct doorbell *doorbell)
{
    if (doorbell->ring)
        munmap(TAKE(doorbell->ring), RING_SIZE);
}
