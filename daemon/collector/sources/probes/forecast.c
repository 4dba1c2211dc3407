#include "daemon/collector/sources/probes/forecast.h"

#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/sources/probes/loader.h"
#include "lib/proc/tasks.h"
#include "lib/runtime/runtime.h"

static enum runtime_id runtime_of_command(const struct launch_settings *launch,
                                          struct inspectors *inspectors)
{
    CLEANUP(probe_files_deinit) struct probe_files files;

    probe_files_init(&files, inspectors);
    const struct probe_file *file =
        probe_loader_find_program(&(struct probe_loader){&files, launch, -1}, launch->program);
    AUTO_FREE char *resolved = file ? realpath(file->path, NULL) : NULL;

    return runtime_of_program(resolved);
}

uint32_t probe_forecast_steppers(const struct request *request, struct inspectors *inspectors,
                                 int targets_map)
{
    AUTO_VECTOR struct number_list pids = {0};
    uint32_t expected = 1U << runtime_of_program(request->image);

    if (request->awaits_exec)
        expected |= 1U << runtime_of_command(&request->launch, inspectors);

    targets_list_running(request, targets_map, &pids);
    vector_for_each(&pids, pid) {
        AUTO_FREE char *program = tasks_read_link(*pid, "exe");

        expected |= 1U << runtime_of_program(program);
    }
    return expected & ~(1U << RUNTIME_NONE);
}
