#include "daemon/collector/sources/probes/forecast.h"

#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/sources/probes/loader.h"
#include "daemon/collector/stacks/runtimes/stepper_loader.h"
#include "lib/proc/tasks.h"

static uint32_t expect_for_command(const struct launch_settings *launch,
                                   struct inspectors *inspectors)
{
    CLEANUP(probe_files_deinit) struct probe_files files;

    probe_files_init(&files, inspectors);
    const struct probe_file *file =
        probe_loader_find_program(&(struct probe_loader){&files, launch, -1}, launch->program);
    AUTO_FREE char *resolved = file ? realpath(file->path, NULL) : NULL;

    return stepper_loader_expect(resolved);
}

uint32_t probe_forecast_steppers(const struct request *request, struct inspectors *inspectors,
                                 int targets_map)
{
    AUTO_VECTOR struct number_list pids = {0};
    uint32_t expected = stepper_loader_expect(request->image);

    if (request->awaits_exec)
        expected |= expect_for_command(&request->launch, inspectors);

    targets_list_running(request, targets_map, &pids);
    vector_for_each(&pids, pid) {
        AUTO_FREE char *program = tasks_read_link(*pid, "exe");

        expected |= stepper_loader_expect(program);
    }
    return expected;
}
