#include "daemon/collector/kernel/cpus.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "daemon/collector/kernel/sizes.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/event/host.h"

#define ONLINE_PATH "/sys/devices/system/cpu/online"

/* Reading an event interrupts its CPU, so it is not done every second. */
#define LIVENESS_INTERVAL (3 * SECOND)

static int read_online(struct number_list *online)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = file_read(&text, 65536, ONLINE_PATH);

    if (error)
        return error;

    char *list = buffer_text(&text);
    return units_parse_list(strsep(&list, "\n"), 0, NUMBER_LIST_LIMIT - 1, online);
}

static bool is_selected(const struct cpus *cpus, uint32_t number)
{
    return cpus->request->cpus.count == 0 || number_list_has(&cpus->request->cpus, number);
}

static int open_event(struct perf_event_attr *attributes, uint32_t number)
{
    attributes->type = PERF_TYPE_SOFTWARE;
    perf_ring_describe(attributes);
    return event_open(attributes, (int)number);
}

static int open_records(struct cpus *cpus, struct cpu *cpu, uint32_t number)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_DUMMY,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING,
        .mmap = 1,
        .mmap2 = 1,
        .comm = 1,
        .comm_exec = 1,
        .task = 1,
        .ksymbol = 1,
        .watermark = 1,
        .wakeup_watermark = sizes_of_host()->record_ring / 4,
    };

    cpu->records = open_event(&attributes, number);
    if (cpu->records < 0)
        return cpu->records;

    struct epoll_event interest = {.events = EPOLLIN};
    int error = perf_ring_init(&cpu->ring, cpu->records);
    if (!error && epoll_ctl(cpus->wakeup, EPOLL_CTL_ADD, cpu->records, &interest))
        error = -errno;
    return error;
}

/*
 * A timer that kept step with the clock would always see a task that runs once a second, or never.
 * Timers in step with each other would never see what a sample sets off, which is our own work. So
 * each is a different part of a thousandth fast or slow, which pairs of CPUs cancel.
 */
static uint64_t skewed_period(const struct cpus *cpus, uint32_t number)
{
    uint64_t skew = cpus->period / (1000 + number / 2 * 37 % 500);

    return number % 2 ? cpus->period - skew : cpus->period + skew;
}

static int open_timer(struct cpus *cpus, struct cpu *cpu, uint32_t number)
{
    struct perf_event_attr attributes = {
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = skewed_period(cpus, number),
        .disabled = 1,
        .exclude_idle = 1,
    };

    cpu->timer = open_event(&attributes, number);
    if (cpu->timer < 0)
        return cpu->timer;

    /* BPF takes the samples, so the timer itself writes only to say that it was throttled. */
    if (ioctl(cpu->timer, PERF_EVENT_IOC_SET_BPF, cpus->sampler.cpu_program) ||
        ioctl(cpu->timer, PERF_EVENT_IOC_SET_OUTPUT, cpu->records) ||
        (cpus->is_sampling && ioctl(cpu->timer, PERF_EVENT_IOC_ENABLE, 0)))
        return -errno;
    return 0;
}

static void close_cpu(struct cpu *cpu)
{
    cleanup_descriptor(&cpu->timer);
    cpu_events_close(&cpu->events);
    doorbell_close(&cpu->doorbell);
    perf_ring_deinit(&cpu->ring);
    cleanup_descriptor(&cpu->records);
    cpu->time_running = 0;
}

static struct cpu *cpu_at(struct cpus *cpus, uint32_t number)
{
    while (cpus->all.count <= number)
        vector_push(&cpus->all, (struct cpu){.records = -1, .timer = -1});
    return &cpus->all.items[number];
}

/* Sets `*failed` if one of the user's events is the cause. */
static int open_cpu(struct cpus *cpus, uint32_t number, const struct event **failed)
{
    struct cpu *cpu = cpu_at(cpus, number);
    int error = open_records(cpus, cpu, number);

    if (!error && (cpus->request->measures & MEASURE_WAITS))
        error = doorbell_open(&cpu->doorbell, cpus->sampler.doorbells, number);
    if (!error && is_selected(cpus, number) && (cpus->request->measures & MEASURE_CPU))
        error = open_timer(cpus, cpu, number);
    if (!error && is_selected(cpus, number)) {
        error = cpu_events_open(&cpu->events, cpus->request, &cpus->sampler, number, cpu->records);
        *failed = error ? &cpus->request->events[cpu->events.count] : NULL;
        cpu_events_enable(&cpu->events, cpus->is_sampling);
    }

    if (error)
        close_cpu(cpu);
    return error;
}

static int report_open_failure(int error, uint32_t number)
{
    if (error == -EACCES || error == -EPERM)
        return log_error(error, "the kernel does not permit perf events; run as the host's root, "
                                "with CAP_SYS_ADMIN and CAP_IPC_LOCK");
    return log_error(error,
                     "cannot open a perf event on CPU %u: %s; check that the kernel has "
                     "CONFIG_PERF_EVENTS and that 'ulimit -n' allows enough files for each CPU",
                     number, strerror(-error));
}

int cpus_init(struct cpus *cpus, const struct request *request, struct sampler_descriptors sampler)
{
    AUTO_VECTOR struct number_list online = {0};
    long present = sysconf(_SC_NPROCESSORS_CONF);

    *cpus = (struct cpus){.request = request, .sampler = sampler, .period = SECOND / request->rate};
    cpus->next_liveness_check = clock_now() + LIVENESS_INTERVAL;
    cpus->wakeup = epoll_create1(EPOLL_CLOEXEC);
    if (read_online(&online))
        return log_error(-ENOENT, "cannot read " ONLINE_PATH "; mount /sys");

    vector_for_each(&request->cpus, number) {
        if (*number >= present && !number_list_has(&online, *number))
            return log_error(-ENODEV, "there is no CPU %u; this host has 0 to %ld", *number,
                             present - 1);
    }

    vector_for_each(&online, number) {
        const struct event *failed = NULL;
        int error = open_cpu(cpus, *number, &failed);

        if (failed)
            return event_report_failure(failed, error);

        if (error && error != -ENODEV)
            return report_open_failure(error, *number);
    }
    return 0;
}

void cpus_deinit(struct cpus *cpus)
{
    vector_for_each(&cpus->all, cpu)
        close_cpu(cpu);
    vector_deinit(&cpus->all);
    cleanup_descriptor(&cpus->wakeup);
}

void cpus_set_sampling(struct cpus *cpus, bool is_sampling)
{
    cpus->is_sampling = is_sampling;
    vector_for_each(&cpus->all, cpu) {
        if (cpu->timer >= 0)
            ioctl(cpu->timer, is_sampling ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        cpu_events_enable(&cpu->events, is_sampling);
    }
}

void cpus_set_period(struct cpus *cpus, uint64_t period)
{
    cpus->period = period;
    vector_for_each(&cpus->all, cpu) {
        uint64_t skewed = skewed_period(cpus, (uint32_t)(cpu - cpus->all.items));

        if (cpu->timer >= 0)
            ioctl(cpu->timer, PERF_EVENT_IOC_PERIOD, &skewed);
    }
}

/* An event stops for good when its CPU goes offline, however briefly, and so does its clock. */
static bool is_alive(struct cpu *cpu)
{
    struct {
        uint64_t count;
        uint64_t time_running;
    } reading;

    if (read(cpu->records, &reading, sizeof(reading)) != sizeof(reading) ||
        reading.time_running == cpu->time_running)
        return false;

    cpu->time_running = reading.time_running;
    return true;
}

bool cpus_refresh(struct cpus *cpus, uint64_t now)
{
    AUTO_VECTOR struct number_list online = {0};
    bool checks_liveness = now >= cpus->next_liveness_check;
    bool has_missed = false;
    bool lacks_cpu = false;

    if (checks_liveness)
        cpus->next_liveness_check = now + LIVENESS_INTERVAL;
    vector_for_each(&cpus->all, cpu) {
        if (checks_liveness && cpu->records >= 0 && !is_alive(cpu))
            close_cpu(cpu);
        lacks_cpu |= cpu->records < 0;
    }

    if (checks_liveness || lacks_cpu)
        read_online(&online);
    vector_for_each(&online, number) {
        if (cpu_at(cpus, *number)->records < 0)
            has_missed |= open_cpu(cpus, *number, &(const struct event *){NULL}) == 0;
    }
    return has_missed;
}

bool cpus_is_sampled(const struct cpus *cpus, uint32_t number)
{
    return cpus->all.items[number].records >= 0 && is_selected(cpus, number);
}

uint32_t cpus_count_sampled(const struct cpus *cpus)
{
    uint32_t count = 0;

    for (uint32_t number = 0; number < cpus->all.count; number++)
        count += cpus_is_sampled(cpus, number);
    return count;
}
