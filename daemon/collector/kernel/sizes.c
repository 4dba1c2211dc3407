#include "daemon/collector/kernel/sizes.h"

#include <unistd.h>

#define KIB (1U << 10)
#define MIB (1U << 20)
#define WORDS_PER_CHUNK 256

static uint32_t power_of_two(uint64_t wanted, uint32_t least, uint32_t most)
{
    uint32_t size = least;

    while (size < wanted && size < most)
        size *= 2;
    return size;
}

/*
 * More CPUs take more samples, and run more different code. But they share the forks and mappings
 * among more rings, so each of those can be smaller.
 */
const struct sizes *sizes_of_host(void)
{
    static struct sizes sizes;

    if (sizes.sample_ring)
        return &sizes;

    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    sizes.sample_ring = power_of_two(cpus * 256 * KIB, 4 * MIB, 64 * MIB);
    sizes.event_ring = 8 * sizes.sample_ring;
    sizes.record_ring = power_of_two(16 * MIB / cpus, 128 * KIB, 512 * KIB);
    sizes.rule_words = power_of_two(cpus * 512 * KIB, 8 * MIB, 32 * MIB) / sizeof(uint32_t);
    sizes.rule_chunks = sizes.rule_words / WORDS_PER_CHUNK;
    return &sizes;
}
