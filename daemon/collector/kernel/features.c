#include "daemon/collector/kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

/* Kernels that also count how often interrupts have been disabled keep that below the latter. */
#define HARD_INTERRUPT_BIT 16
#define RAISED_HARD_INTERRUPT_BIT 24

static bool has_run_delays(const struct btf *kernel)
{
    int info = btf__find_by_name_kind(kernel, "sched_info", BTF_KIND_STRUCT);

    return info > 0 && btf_vlen(btf__type_by_id(kernel, (uint32_t)info)) > 0;
}

/* Only PREEMPT_RT counts this for each task. */
static bool is_realtime(const struct btf *kernel)
{
    int id = btf__find_by_name_kind(kernel, "task_struct", BTF_KIND_STRUCT);
    const struct btf_type *task = id > 0 ? btf__type_by_id(kernel, (uint32_t)id) : NULL;

    for (size_t i = 0; task && i < btf_vlen(task); i++) {
        if (strcmp(btf__name_by_offset(kernel, btf_members(task)[i].name_off),
                   "softirq_disable_cnt") == 0)
            return true;
    }
    return false;
}

/* Its offset within each CPU's own variables, or -1. */
static int64_t find_cpu_variable(const struct btf *kernel, const char *name)
{
    int id = btf__find_by_name_kind(kernel, ".data..percpu", BTF_KIND_DATASEC);
    const struct btf_type *section = id > 0 ? btf__type_by_id(kernel, (uint32_t)id) : NULL;

    for (size_t i = 0; section && i < btf_vlen(section); i++) {
        const struct btf_var_secinfo *place = &btf_var_secinfos(section)[i];
        const struct btf_type *variable = btf__type_by_id(kernel, place->type);

        if (strcmp(btf__name_by_offset(kernel, variable->name_off), name) == 0)
            return place->offset;
    }
    return -1;
}

static void find_preemption_count(const struct btf *kernel, struct sampler_settings *settings)
{
    int64_t run_queue = find_cpu_variable(kernel, "runqueues");
    int64_t count = find_cpu_variable(kernel, "pcpu_hot");

    if (count < 0)
        count = find_cpu_variable(kernel, "__preempt_count");
    if (run_queue < 0 || count < 0)
        return;

    settings->preemption_count_offset = count - run_queue;
    settings->hard_interrupt_bit = find_cpu_variable(kernel, "local_interrupt_disable_state") < 0
                                       ? HARD_INTERRUPT_BIT
                                       : RAISED_HARD_INTERRUPT_BIT;
}

static void find_steal(const struct btf *kernel, struct sampler_settings *settings)
{
    int64_t run_queue = find_cpu_variable(kernel, "runqueues");
    int64_t steal = find_cpu_variable(kernel, "steal_time");

    if (run_queue >= 0 && steal >= 0)
        settings->steal_offset = steal - run_queue;
}

static bool probe_counter_times(void)
{
    static const struct bpf_insn call[] = {
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value}, {BPF_JMP | BPF_EXIT}};
    char log[1024] = "";
    LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log),
                .log_level = 1);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "Dual BSD/GPL", call,
                                           ARRAY_SIZE(call), &options);

    /* It is refused either way. Only a verifier that knows the helper goes on to its arguments. */
    return program >= 0 || strstr(log, "R1 type=") != NULL;
}

bool kernel_features_has_counter_times(void)
{
    static int answer = -1;

    if (answer < 0)
        answer = probe_counter_times();
    return answer;
}

int kernel_features_configure(struct sampler_settings *settings)
{
    struct btf *kernel = btf__load_vmlinux_btf();
    bool has_delays = kernel && has_run_delays(kernel);

    settings->is_realtime = kernel && is_realtime(kernel);
    if (kernel)
        find_steal(kernel, settings);
    settings->follows_mappings =
        kernel && btf__find_by_name_kind(kernel, "btf_trace_ma_write", BTF_KIND_TYPEDEF) > 0;
    if (kernel && settings->takes_timeline)
        find_preemption_count(kernel, settings);
    btf__free(kernel);
    settings->reads_counter_times =
        settings->event_count > 0 && kernel_features_has_counter_times();

    if (!has_delays && (settings->takes_waits || settings->takes_counts))
        return log_error(
            -ENOTSUP, "this kernel does not measure run-queue delays, so only CPU time and events "
                      "can be profiled; use --type cpu, or a kernel with CONFIG_SCHED_INFO");
    return 0;
}
