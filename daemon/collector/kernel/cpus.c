#include "daemon/collector/kernel/cpus.h"

#include <sys/epoll.h>

#include "daemon/collector/kernel/sizes.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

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

static int open_records(struct cpus *cpus, struct cpu *cpu)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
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

    perf_ring_describe(&attributes);
    cpu->records = event_open(&attributes, (int)cpu->number);
    if (cpu->records < 0)
        return cpu->records;

    struct epoll_event interest = {.events = EPOLLIN};
    int error = perf_ring_init(&cpu->ring, cpu->records);
    if (!error && epoll_ctl(cpus->wakeup, EPOLL_CTL_ADD, cpu->records, &interest))
        error = -errno;
    return error;
}

static void close_cpu(struct cpus *cpus, struct cpu *cpu)
{
    cpus->observer.close(cpus->observer.context, cpu);
    perf_ring_deinit(&cpu->ring);
    cleanup_descriptor(&cpu->records);
    cpu->time_running = 0;
}

static struct cpu *cpu_at(struct cpus *cpus, uint32_t number)
{
    const struct number_list *selected = &cpus->request->cpus;

    for (uint32_t next = (uint32_t)cpus->all.count; next <= number; next++) {
        bool is_selected = selected->count == 0 || number_list_has(selected, next);

        vector_push(&cpus->all, (struct cpu){next, .records = -1, .is_selected = is_selected});
    }
    return &cpus->all.items[number];
}

static int open_cpu(struct cpus *cpus, struct cpu *cpu)
{
    int error = open_records(cpus, cpu);

    if (!error)
        error = cpus->observer.open(cpus->observer.context, cpu);
    if (error)
        close_cpu(cpus, cpu);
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

int cpus_init(struct cpus *cpus, const struct request *request, struct cpu_observer observer)
{
    AUTO_VECTOR struct number_list online = {0};
    long present = sysconf(_SC_NPROCESSORS_CONF);

    *cpus = (struct cpus){.request = request, .observer = observer};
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
        int error = open_cpu(cpus, cpu_at(cpus, *number));

        if (error == -ECANCELED)
            return error;
        if (error && error != -ENODEV)
            return report_open_failure(error, *number);
    }
    return 0;
}

void cpus_deinit(struct cpus *cpus)
{
    vector_for_each(&cpus->all, cpu)
        close_cpu(cpus, cpu);
    vector_deinit(&cpus->all);
    cleanup_descriptor(&cpus->wakeup);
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
            close_cpu(cpus, cpu);
        lacks_cpu |= cpu->records < 0;
    }

    if (checks_liveness || lacks_cpu)
        read_online(&online);
    vector_for_each(&online, number) {
        if (cpu_at(cpus, *number)->records < 0)
            has_missed |= open_cpu(cpus, cpu_at(cpus, *number)) == 0;
    }
    return has_missed;
}

uint32_t cpus_count_sampled(const struct cpus *cpus)
{
    uint32_t count = 0;

    vector_for_each(&cpus->all, cpu)
        count += cpu_is_sampled(cpu);
    return count;
}
