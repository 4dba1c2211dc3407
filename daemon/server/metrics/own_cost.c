#include "daemon/server/metrics/own_cost.h"

#include <inttypes.h>
#include <time.h>

#include "daemon/server/metrics/metrics.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

struct own_process {
    const char *name;
    uint32_t pid;
};

static void write_time(const struct own_process *process, struct buffer *output)
{
    struct timespec time;
    clockid_t clock;

    if (process->pid && clock_getcpuclockid((pid_t)process->pid, &clock) == 0 &&
        clock_gettime(clock, &time) == 0)
        buffer_format(output, "smolder_process_cpu_seconds_total{process=\"%s\"} %.6f\n",
                      process->name, (double)clock_from_timespec(time) / SECOND);
}

struct resident {
    uint64_t all;
    /* Without the pages of files, which the kernel can take back. */
    uint64_t own;
};

/* Zero if there is no such process. */
static struct resident read_resident(uint32_t pid)
{
    AUTO_BUFFER struct buffer text = {0};
    uint64_t page_size = (uint64_t)sysconf(_SC_PAGESIZE);
    char *next;

    if (!pid || file_read(&text, 256, "/proc/%u/statm", pid))
        return (struct resident){0};

    /* It starts with the pages that are mapped, that are resident, and that are those of files. */
    uint64_t all = strtoull(strchrnul(buffer_text(&text), ' '), &next, 10);
    uint64_t of_files = strtoull(next, NULL, 10);
    return (struct resident){all * page_size, (all - of_files) * page_size};
}

static void write_memory(const struct own_process *process, struct buffer *output)
{
    uint64_t bytes = read_resident(process->pid).all;

    if (bytes)
        buffer_format(output, "smolder_process_resident_bytes{process=\"%s\"} %" PRIu64 "\n",
                      process->name, bytes);
}

uint64_t own_cost_memory(const struct collector_status *collector)
{
    uint64_t bytes =
        read_resident((uint32_t)getpid()).own + read_resident(collector->collector_pid).own;

    for (size_t role = 0; role < INSPECTOR_ROLE_COUNT; role++)
        bytes += read_resident(collector->inspector_pids[role]).own +
                 read_resident(collector->older_inspector_pids[role]).own;
    return bytes;
}

void own_cost_write_metrics(const struct collector_status *collector, struct buffer *output)
{
    const struct own_process processes[] = {
        {"server", (uint32_t)getpid()},
        {"collector", collector->collector_pid},
        {"unwinder", collector->inspector_pids[INSPECTOR_UNWINDER]},
        {"namer", collector->inspector_pids[INSPECTOR_NAMER]},
        {"dwarf_reader", collector->inspector_pids[INSPECTOR_DWARF_READER]},
        {"decoder", collector->inspector_pids[INSPECTOR_DECODER]},
        {"task_reader", collector->inspector_pids[INSPECTOR_TASK_READER]},
    };

    metrics_write_heading(output, "process_cpu_seconds_total", "counter",
                          "CPU time of each of smolder's processes.");
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
        write_time(&processes[i], output);

    metrics_write_heading(
        output, "process_resident_bytes", "gauge",
        "Resident memory of each of smolder's processes, including shared pages.");
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
        write_memory(&processes[i], output);
}
