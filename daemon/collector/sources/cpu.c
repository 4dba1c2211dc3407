/* CPU time, from a timer on each CPU. */
#include <sys/ioctl.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/pipeline/source.h"
#include "daemon/collector/sources/openmp/origins.h"
#include "lib/profile/derived/types.h"

/* For each CPU, the threads whose brief turns the timer follows. It forgets the least sampled. */
#define TIMED_THREADS_PER_CPU 512

struct timers {
    const struct source_parts *parts;
    /* 0 while they are stopped. */
    uint64_t period;
    /* Descriptors by CPU number, or -1. */
    VECTOR(int) all;
    struct origins origins;
};

static int configure(void *state, const struct source_parts *parts)
{
    struct timers *timers = state;
    struct sampler_bpf *bpf = parts->bpf;
    uint32_t measures = parts->request->measures;
    bool follows_turns = (measures & MEASURE_CPU) && !(measures & MEASURE_WAIT);

    bpf_map__set_max_entries(
        bpf->maps.timed_threads,
        follows_turns ? (uint32_t)libbpf_num_possible_cpus() * TIMED_THREADS_PER_CPU : 1);
    if (!(measures & MEASURE_CPU))
        return 0;

    timers->parts = parts;
    bpf->rodata->settings.takes_cpu = true;
    bpf_program__set_autoload(bpf->progs.sample_cpu, true);
    return 1;
}

static int attach(void *state)
{
    struct timers *timers = state;

    origins_init(&timers->origins, timers->parts);
    return 0;
}

/*
 * A timer that kept step with the clock would always see a task that runs once a second, or never.
 * Timers in step with each other would never see what a sample sets off, which is our own work. So
 * each is a different part of a thousandth fast or slow, which pairs of CPUs cancel.
 */
static uint64_t skewed_period(uint64_t period, uint32_t number)
{
    uint64_t skew = period / (1000 + number / 2 * 37 % 500);

    return number % 2 ? period - skew : period + skew;
}

static int open_cpu(void *state, const struct cpu *cpu)
{
    struct timers *timers = state;
    const struct source_parts *parts = timers->parts;
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period =
            skewed_period(timers->period ?: SECOND / parts->request->rate, cpu->number),
        .disabled = 1,
        .exclude_idle = 1,
    };
    if (!cpu->is_selected)
        return 0;

    perf_ring_describe(&attributes);
    AUTO_CLOSE int timer = event_open(&attributes, (int)cpu->number);
    if (timer < 0)
        return timer;

    /* BPF takes the samples, so the timer itself writes only to say that it was throttled. */
    if (ioctl(timer, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(parts->bpf->progs.sample_cpu)) ||
        ioctl(timer, PERF_EVENT_IOC_SET_OUTPUT, cpu->records) ||
        (timers->period && ioctl(timer, PERF_EVENT_IOC_ENABLE, 0)))
        return -errno;

    while (timers->all.count <= cpu->number)
        vector_push(&timers->all, -1);
    timers->all.items[cpu->number] = TAKE_DESCRIPTOR(timer);
    return 0;
}

static void close_cpu(void *state, const struct cpu *cpu)
{
    struct timers *timers = state;

    if (cpu->number < timers->all.count)
        cleanup_descriptor(&timers->all.items[cpu->number]);
}

static void set_period(void *state, uint64_t period)
{
    struct timers *timers = state;

    timers->period = period;
    for (uint32_t number = 0; number < timers->all.count; number++) {
        int timer = timers->all.items[number];
        uint64_t skewed = skewed_period(period, number);

        if (timer >= 0 && period)
            ioctl(timer, PERF_EVENT_IOC_PERIOD, &skewed);
        if (timer >= 0)
            ioctl(timer, period ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
    }
}

static void accept_sample(void *state, struct stacks *stacks, struct cursor payload)
{
    (void)payload;
    origins_accept(&((struct timers *)state)->origins, stacks);
}

static void take(void *state, const struct turn *turn)
{
    origins_take(&((struct timers *)state)->origins, turn);
}

static void stop(void *state)
{
    struct timers *timers = state;

    vector_deinit(&timers->all);
    origins_deinit(&timers->origins);
}

const struct source cpu_source = {
    .state_size = sizeof(struct timers),
    .first_sample_source = SOURCE_CPU,
    .sample_source_count = 1,
    .configure = configure,
    .attach = attach,
    .open_cpu = open_cpu,
    .close_cpu = close_cpu,
    .set_period = set_period,
    .accept_sample = accept_sample,
    .take = take,
    .stop = stop,
};
