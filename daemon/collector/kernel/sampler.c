#include "daemon/collector/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/utsname.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/features.h"
#include "daemon/collector/kernel/host.h"
#include "daemon/collector/kernel/sizes.h"
#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/kernel/twins.h"
#include "lib/base/log.h"

#define DRAIN_RECORD_LIMIT 16384

struct sampler {
    struct sampler_bpf *skeleton;
    struct incidents *incidents;
    struct ring_buffer *ring;
    const struct sampler_sink *sink;
    unsigned records_left;
    /* The part of BPF's counters that has been passed on. */
    struct sampler_counters reported;
};

static int report_load_failure(int error)
{
    struct utsname system;

    uname(&system);
    if (error == -EPERM)
        return log_error(error,
                         "the kernel does not permit loading BPF programs; run as the "
                         "host's root, outside any user namespace, seccomp filter or lockdown");
    return log_error(error,
                     "Linux %s refused smolder's BPF programs (%s); they need 6.1 or later. "
                     "Set SMOLDER_BPF_LOG=1 for the details",
                     system.release, strerror(-error));
}

static int receive_record(void *context, void *bytes, size_t size)
{
    struct sampler *sampler = context;
    struct cursor record = cursor_over(bytes, size);
    struct cursor ahead = record;

    sampler->sink->record(sampler->sink->context, (enum record_type)cursor_u64(&ahead), &record);
    return --sampler->records_left > 0 ? 0 : -EAGAIN;
}

int sampler_create(struct incidents *incidents, struct sampler **result)
{
    struct sampler_bpf *skeleton = sampler_bpf__open();
    struct bpf_program *program;
    if (!skeleton)
        return report_load_failure(-errno);

    /* The verifier takes time over each, and an attached one costs the whole host. */
    bpf_object__for_each_program(program, skeleton->obj)
        bpf_program__set_autoload(program, false);

    skeleton->rodata->settings = (struct sampler_settings){
        .pid_namespace = host_pid_namespace(),
        .ring_size = sizes_of_host()->sample_ring,
        .rule_words = sizes_of_host()->rule_words,
    };
    *result = NEW(struct sampler);
    **result = (struct sampler){skeleton, incidents};
    return 0;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;

    ring_buffer__free(sampler->ring);
    sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct sampler_bpf *sampler_bpf(const struct sampler *sampler)
{
    return sampler->skeleton;
}

static void choose_common_programs(struct sampler_bpf *skeleton,
                                   const struct sampler_settings *settings)
{
    bpf_program__set_autoload(skeleton->progs.name_kernel_address, true);
    bpf_program__set_autoload(skeleton->progs.follow_mapping, settings->follows_mappings);
    if (settings->target_kind == TARGET_LISTED)
        bpf_program__set_autoload(skeleton->progs.follow_fork, true);
    if (settings->image_name_length > 0 || settings->command_pid)
        bpf_program__set_autoload(skeleton->progs.follow_exec, true);
}

static void forgo_needless_twins(struct sampler_bpf *skeleton)
{
    struct bpf_program *program;

    bpf_object__for_each_program(program, skeleton->obj) {
        if (!bpf_program__autoload(program))
            twins_forgo(skeleton, program);
    }
}

static void size_common_maps(struct sampler_bpf *skeleton, const struct sampler_settings *settings,
                             uint32_t measures)
{
    /* A context takes memory on every CPU, and these measures capture only in CAPTURE_EVENT. */
    bool needs_one =
        !(measures & ~(uint32_t)(MEASURE_CPU | MEASURE_GPU | MEASURE_COUNTS | MEASURE_ALLOC |
                                 MEASURE_HEAP | MEASURE_LAST_HEAP | MEASURE_RSS));
    uint32_t contexts = needs_one ? 1 : CAPTURE_CONTEXT_COUNT;

    if (settings->probe_context_count > 0)
        contexts = CAPTURE_CONTEXT_COUNT + settings->probe_context_count;

    bpf_map__set_max_entries(skeleton->maps.ring, settings->ring_size);
    bpf_map__set_value_size(skeleton->maps.rule_pool, RULE_POOL_SIZE(settings->rule_words));
    bpf_map__set_max_entries(skeleton->maps.chunk_index, sizes_of_host()->rule_chunks);
    bpf_map__set_max_entries(skeleton->maps.scratch_space, contexts);
    bpf_map__set_max_entries(skeleton->maps.runtime_space, contexts);
    bpf_map__set_max_entries(skeleton->maps.recent_rules, contexts);
    if (settings->target_kind != TARGET_LISTED)
        bpf_map__set_max_entries(skeleton->maps.targets, 1);
    if (!settings->is_realtime || !bpf_program__autoload(skeleton->progs.follow_switch))
        bpf_map__set_max_entries(skeleton->maps.realtime_threads, 1);
}

int sampler_load(struct sampler *sampler, const struct request *request)
{
    struct sampler_bpf *skeleton = sampler->skeleton;
    struct sampler_settings *settings = &skeleton->rodata->settings;
    int error;

    if ((error = kernel_features_configure(settings)) ||
        (error = targets_configure(request, settings)))
        return error;

    choose_common_programs(skeleton, settings);
    forgo_needless_twins(skeleton);
    size_common_maps(skeleton, settings, request->measures);
    if ((error = sampler_bpf__load(skeleton)) || (error = sampler_bpf__attach(skeleton)))
        return report_load_failure(error);

    sampler->ring =
        ring_buffer__new(bpf_map__fd(skeleton->maps.ring), receive_record, sampler, NULL);
    if (!sampler->ring)
        return report_load_failure(-errno);
    return targets_seed(request, settings, bpf_map__fd(skeleton->maps.targets));
}

volatile struct sampler_controls *sampler_controls(struct sampler *sampler)
{
    return &sampler->skeleton->bss->controls;
}

int sampler_wakeup(const struct sampler *sampler)
{
    return ring_buffer__epoll_fd(sampler->ring);
}

const char *sampler_name_kernel_address(struct sampler *sampler, uint64_t address)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &address, .ctx_size_in = sizeof(address));
    int error =
        bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.name_kernel_address), &options);

    return error || !options.retval ? "" : skeleton->bss->kernel_name;
}

static void report_lost(struct sampler *sampler, enum ring_refusal refusal,
                        enum sample_source source, const struct lost_process *process,
                        struct lost_amount amount)
{
    sampler->reported.refused[refusal][source].count += amount.count;
    sampler->reported.refused[refusal][source].value += amount.value;
    sampler->sink->lost(sampler->sink->context, source, process, amount,
                        refusal == RING_BUSY ? LOSS_RING_BUSY : LOSS_RING_FULL);
}

static void drain_lost_by_process(struct sampler *sampler)
{
    int map = bpf_map__fd(sampler->skeleton->maps.lost_by_process);
    struct lost_process process;
    struct lost_amount amount;

    for (int i = 0; i < LOST_PROCESS_LIMIT && bpf_map_get_next_key(map, NULL, &process) == 0; i++) {
        if (bpf_map_lookup_and_delete_elem(map, &process, &amount) == 0 &&
            process.source < SOURCE_LIMIT && process.refusal < RING_REFUSAL_COUNT)
            report_lost(sampler, process.refusal, process.source, &process, amount);
    }
}

/*
 * BPF counts a loss for its process, and then in the total. So whatever the total held before the
 * processes were read, and they do not explain, is a loss that no process will ever show.
 */
static void drain_lost(struct sampler *sampler, enum ring_refusal refusal)
{
    const volatile struct lost_amount *counters = sampler->skeleton->bss->counters.refused[refusal];
    const struct lost_amount *reported = sampler->reported.refused[refusal];
    struct lost_amount totals[SOURCE_LIMIT];
    bool has_grown = false;

    for (size_t source = 0; source < SOURCE_LIMIT; source++) {
        totals[source].count = counters[source].count;
        totals[source].value = counters[source].value;
        has_grown |= totals[source].count > reported[source].count;
    }
    if (!has_grown)
        return;

    drain_lost_by_process(sampler);
    for (enum sample_source source = 0; source < SOURCE_LIMIT; source++) {
        struct lost_amount rest = {0, totals[source].count - reported[source].count,
                                   totals[source].value - reported[source].value};
        if ((int64_t)rest.count > 0 && (int64_t)rest.value > 0)
            report_lost(sampler, refusal, source, NULL, rest);
    }
}

uint64_t sampler_take_growth(const uint64_t *counter, uint64_t *seen)
{
    uint64_t before = *seen;

    *seen = __atomic_load_n(counter, __ATOMIC_RELAXED);
    return *seen - before;
}

bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink)
{
    const struct sampler_counters *counters = &sampler->skeleton->bss->counters;

    sampler->sink = sink;
    sampler->records_left = DRAIN_RECORD_LIMIT;
    ring_buffer__consume(sampler->ring);
    drain_lost(sampler, RING_FULL);
    drain_lost(sampler, RING_BUSY);

    sampler->incidents->counts[LOSS_TARGET_TABLE_FULL] +=
        sampler_take_growth(&counters->target_table_full, &sampler->reported.target_table_full);
    sampler->incidents->counts[LOSS_SWITCH_MISSED] +=
        sampler_take_growth(&counters->switches_missed, &sampler->reported.switches_missed);
    return sampler->records_left > 0;
}
