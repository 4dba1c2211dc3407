#include "daemon/server/feed/pressure.h"

#include <inttypes.h>

#include "daemon/server/metrics/own_cost.h"
#include "lib/base/log.h"

/* In MiB. */
#define FIRST_HALVING_AT 768U
#define STEP 128U
#define HALVING_LIMIT 3U

#define READING_INTERVAL (100 * MILLISECOND)
#define LINE_INTERVAL (600 * SECOND)

static void read_memory(struct pressure *pressure, const struct collector_status *collector,
                        uint64_t now)
{
    uint64_t held = own_cost_memory(collector) >> 20;

    pressure->next_reading = now + READING_INTERVAL;
    pressure->halvings = 0;
    while (pressure->halvings < HALVING_LIMIT &&
           held >= FIRST_HALVING_AT + pressure->halvings * STEP)
        pressure->halvings++;

    if (pressure->halvings > 0 && now >= pressure->next_line) {
        pressure->next_line = now + LINE_INTERVAL;
        log_message("smolder's processes use %" PRIu64
                    " MiB of memory, so the largest tenants keep less detail until that is under "
                    "%u MiB; totals stay correct",
                    held, FIRST_HALVING_AT);
    }
}

unsigned pressure_halvings(struct pressure *pressure, const struct collector_status *collector,
                           uint64_t now)
{
    pthread_mutex_lock(&pressure->lock);
    if (now >= pressure->next_reading)
        read_memory(pressure, collector, now);

    unsigned halvings = pressure->halvings;
    pthread_mutex_unlock(&pressure->lock);
    return halvings;
}
