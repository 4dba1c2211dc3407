#include "daemon/server/metrics/own_cost.h"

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

static void write_memory(const struct own_process *process, struct buffer *output)
{
    AUTO_BUFFER struct buffer text = {0};

    /* Its second number is the resident pages. */
    file_read(&text, 256, "/proc/%u/statm", process->pid);
    const char *resident = strchr(buffer_text(&text), ' ');
    if (resident)
        buffer_format(output, "smolder_process_resident_bytes{process=\"%s\"} %llu\n",
                      process->name,
                      strtoull(resident, NULL, 10) * (unsigned long)sysconf(_SC_PAGESIZE));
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
    };

    metrics_write_heading(output, "process_cpu_seconds_total", "counter",
                          "CPU time of each of smolder's processes.");
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
        write_time(&processes[i], output);

    metrics_write_heading(output, "process_resident_bytes", "gauge",
                          "Their resident memory, shared pages included.");
    for (size_t i = 0; i < ARRAY_SIZE(processes); i++)
        write_memory(&processes[i], output);
}
