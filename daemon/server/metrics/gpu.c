#include "daemon/server/metrics/gpu.h"

#include "daemon/server/metrics/metrics.h"
#include "lib/base/clock.h"
#include "lib/gpu/nvml.h"

#define NVML_PATIENCE SECOND
#define CLOCK_METRIC "gpu_clock_hertz", "gauge", "The frequency of each GPU clock.", 1e6

/* Rows of one metric adjoin. */
static const struct {
    const char *metric;
    const char *type;
    const char *help;
    double scale;
    const char *label;
} device_metrics[NVML_THROTTLING] = {
    [NVML_UTILIZATION] = {"gpu_utilization_ratio", "gauge",
                          "The fraction of recent time in which a GPU kernel ran.", 0.01},
    [NVML_MEMORY_UTILIZATION] =
        {"gpu_memory_utilization_ratio", "gauge",
         "The fraction of recent time in which GPU memory was read or written.", 0.01},
    [NVML_MEMORY_USED] = {"gpu_memory_used_bytes", "gauge", "GPU memory that is used or reserved.",
                          1},
    [NVML_MEMORY_TOTAL] = {"gpu_memory_total_bytes", "gauge", "Total GPU memory.", 1},
    [NVML_GRAPHICS_RATE] = {CLOCK_METRIC, ",clock=\"graphics\""},
    [NVML_PROCESSOR_RATE] = {CLOCK_METRIC, ",clock=\"sm\""},
    [NVML_MEMORY_RATE] = {CLOCK_METRIC, ",clock=\"memory\""},
    [NVML_POWER] = {"gpu_power_watts", "gauge", "The power that the GPU draws.", 0.001},
    [NVML_POWER_LIMIT] = {"gpu_power_limit_watts", "gauge", "The most power that the GPU may draw.",
                          0.001},
    [NVML_ENERGY] = {"gpu_energy_joules_total", "counter",
                     "Energy that the GPU has used since the driver loaded.", 0.001},
};

#define REASON_LABEL(reason) ",reason=\"" #reason "\"",
static const char *const reason_labels[] = {NVML_THROTTLE_REASONS(REASON_LABEL)};

static size_t count_processes(const struct collector_status *collector)
{
    return MINIMUM(collector->gpu_process_count, (uint64_t)GPU_STATUS_LIMIT);
}

json_t *gpu_metrics_describe(const struct collector_status *collector, const struct viewer *viewer)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count_processes(collector); i++) {
        const struct gpu_status *status = &collector->gpu_processes[i];
        AUTO_BUFFER struct buffer problem = {0};
        if (!viewer->sees_all && status->user != viewer->user)
            continue;

        gpu_status_explain(status, &problem);
        json_array_append_new(list, json_pack("{si ss ss sb ss?}", "pid", (int)status->pid, "comm",
                                              status->comm, "state", gpu_state_key(status->state),
                                              "ended", status->has_ended, "problem",
                                              problem.count > 0 ? buffer_text(&problem) : NULL));
    }
    return list;
}

static void write_processes(const struct collector_status *collector, struct buffer *output)
{
    unsigned counts[GPU_STATE_COUNT] = {0};

    for (size_t i = 0; i < count_processes(collector); i++)
        counts[collector->gpu_processes[i].state % GPU_STATE_COUNT] +=
            !collector->gpu_processes[i].has_ended;

    metrics_write_heading(output, "gpu_processes", "gauge",
                          "Processes that use CUDA, by recording state.");
    for (enum gpu_state state = GPU_RECORDED; state < GPU_STATE_COUNT; state++)
        buffer_format(output, "smolder_gpu_processes{state=\"%s\"} %u\n", gpu_state_key(state),
                      counts[state]);
}

static void write_value(struct buffer *output, const char *metric, const struct nvml_device *device,
                        const char *label, double value)
{
    buffer_format(output, "smolder_%s{gpu=\"%u\",gpu_uuid=", metric, device->index);
    metrics_write_text(output, device->uuid);
    buffer_append_text(output, ",model=");
    metrics_write_text(output, device->name);
    buffer_format(output, "%s} %.15g\n", label ? label : "", value);
}

static void write_devices(const struct nvml_devices *devices, struct buffer *output)
{
    for (size_t i = 0; i < ARRAY_SIZE(device_metrics); i++) {
        if (i == 0 || strcmp(device_metrics[i].metric, device_metrics[i - 1].metric) != 0)
            metrics_write_heading(output, device_metrics[i].metric, device_metrics[i].type,
                                  device_metrics[i].help);

        vector_for_each(devices, device) {
            if (device->has_reading[i])
                write_value(output, device_metrics[i].metric, device, device_metrics[i].label,
                            (double)device->readings[i] * device_metrics[i].scale);
        }
    }

    metrics_write_heading(output, "gpu_throttled", "gauge",
                          "1 if the GPU's clocks are throttled for this reason.");
    vector_for_each(devices, device) {
        for (size_t i = 0; device->has_reading[NVML_THROTTLING] && i < ARRAY_SIZE(reason_labels);
             i++)
            write_value(output, "gpu_throttled", device, reason_labels[i],
                        (double)(device->readings[NVML_THROTTLING] >> i & 1));
    }
}

void gpu_metrics_write(const struct collector_status *collector, struct buffer *output)
{
    AUTO_VECTOR struct nvml_devices devices = {0};
    int error = nvml_read(&devices, clock_now() + NVML_PATIENCE);

    write_processes(collector, output);
    metrics_write_number(output, "gpu_nvml_late", "gauge", "1 if NVML did not respond in time.",
                         error != 0);
    if (devices.count > 0)
        write_devices(&devices, output);
}
