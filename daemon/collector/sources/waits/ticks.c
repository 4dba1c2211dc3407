#include "daemon/collector/sources/waits/ticks.h"

#include <sys/ioctl.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/event/event.h"

static void update(const struct ticks *ticks, int timer)
{
    bool runs = ticks->is_needed && ticks->period;

    if (timer >= 0 && runs)
        ioctl(timer, PERF_EVENT_IOC_PERIOD, &ticks->period);
    if (timer >= 0)
        ioctl(timer, runs ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

int ticks_open_cpu(struct ticks *ticks, int program, uint32_t cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = SECOND,
        .disabled = 1,
        .exclude_idle = 1,
    };
    AUTO_CLOSE int timer = event_open(&attributes, (int)cpu);

    if (timer < 0)
        return timer;
    if (ioctl(timer, PERF_EVENT_IOC_SET_BPF, program))
        return -errno;

    update(ticks, timer);
    while (ticks->timers.count <= cpu)
        vector_push(&ticks->timers, -1);
    ticks->timers.items[cpu] = TAKE_DESCRIPTOR(timer);
    return 0;
}

void ticks_close_cpu(struct ticks *ticks, uint32_t cpu)
{
    if (cpu < ticks->timers.count)
        cleanup_descriptor(&ticks->timers.items[cpu]);
}

void ticks_set_period(struct ticks *ticks, uint64_t period)
{
    ticks->period = period;
    vector_for_each(&ticks->timers, timer)
        update(ticks, *timer);
}

void ticks_require(struct ticks *ticks)
{
    if (ticks->is_needed)
        return;

    ticks->is_needed = true;
    ticks_set_period(ticks, ticks->period);
}
