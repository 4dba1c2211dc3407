#include "daemon/collector/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/utsname.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/host.h"
#include "daemon/collector/targets.h"
#include "lib/base/log.h"

#define RING_BYTES_PER_CPU (256U << 10)
#define RING_SIZE_MINIMUM (4U << 20)
#define RING_SIZE_MAXIMUM (64U << 20)
#define DRAIN_RECORD_LIMIT 16384

struct sampler {
    struct sampler_bpf *skeleton;
    struct ring_buffer *ring;
    const struct sampler_sink *sink;
    unsigned records_left;
    /* The part of BPF's counters that has been passed on. */
    struct sampler_counters reported;
};

static uint32_t ring_size(void)
{
    uint64_t wanted = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * RING_BYTES_PER_CPU;
    uint32_t size = RING_SIZE_MINIMUM;

    while (size < wanted && size < RING_SIZE_MAXIMUM)
        size *= 2;
    return size;
}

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

    sampler->sink->record(sampler->sink->context, cursor_over(bytes, size));
    return --sampler->records_left > 0 ? 0 : -EAGAIN;
}

static int load(struct sampler *sampler, const struct sampler_settings *settings)
{
    struct sampler_bpf *skeleton = sampler->skeleton = sampler_bpf__open();
    if (!skeleton)
        return -errno;

    skeleton->rodata->settings = *settings;
    bpf_map__set_max_entries(skeleton->maps.ring, settings->ring_size);
    bpf_program__set_autoload(skeleton->progs.follow_fork, settings->target_kind == TARGET_LISTED);
    bpf_program__set_autoload(skeleton->progs.follow_exec, settings->image_name_length > 0);
    if (settings->target_kind != TARGET_LISTED)
        bpf_map__set_max_entries(skeleton->maps.targets, 1);

    int error = sampler_bpf__load(skeleton);
    if (!error)
        error = sampler_bpf__attach(skeleton);
    if (error)
        return error;

    sampler->ring =
        ring_buffer__new(bpf_map__fd(skeleton->maps.ring), receive_record, sampler, NULL);
    return sampler->ring ? 0 : -errno;
}

int sampler_create(const struct request *request, struct sampler **result)
{
    struct sampler_settings settings = {
        .pid_namespace = host_pid_namespace(),
        .ring_size = ring_size(),
    };
    int error = targets_configure(request, &settings);
    if (error)
        return error;

    if (!request->shows_bpf_log)
        libbpf_set_print(NULL);

    struct sampler *sampler = NEW(struct sampler);
    error = load(sampler, &settings);
    if (error)
        report_load_failure(error);
    else
        error = targets_seed(request, &settings, bpf_map__fd(sampler->skeleton->maps.targets),
                             bpf_map__fd(sampler->skeleton->maps.target_cgroup));

    if (error)
        sampler_destroy(sampler);
    else
        *result = sampler;
    return error;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;

    ring_buffer__free(sampler->ring);
    sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct sampler_descriptors sampler_descriptors(const struct sampler *sampler)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;

    return (struct sampler_descriptors){
        .cpu_program = bpf_program__fd(skeleton->progs.sample_cpu),
        .targets = bpf_map__fd(skeleton->maps.targets),
        .walk_tables = bpf_map__fd(skeleton->maps.walk_tables),
        .chunk_index = bpf_map__fd(skeleton->maps.chunk_index),
        .rule_pool = bpf_map__fd(skeleton->maps.rule_pool),
        .python_processes = bpf_map__fd(skeleton->maps.python_processes),
        .sent_codes = bpf_map__fd(skeleton->maps.sent_codes),
        .ring_wakeup = ring_buffer__epoll_fd(sampler->ring),
    };
}

void sampler_set_period(struct sampler *sampler, uint64_t period)
{
    __atomic_store_n(&sampler->skeleton->bss->cpu_period, period, __ATOMIC_RELAXED);
}

static void report_lost(struct sampler *sampler, const struct lost_process *process,
                        struct lost_amount amount)
{
    sampler->reported.ring_full.count += amount.count;
    sampler->reported.ring_full.value += amount.value;
    sampler->sink->lost(sampler->sink->context, process, amount);
}

/*
 * BPF counts a loss for its process, and then in the total. So whatever the total held before the
 * processes were read, and they do not explain, is a loss that no process will ever show.
 */
static void drain_lost(struct sampler *sampler)
{
    const struct lost_amount *counter = &sampler->skeleton->bss->counters.ring_full;
    const struct lost_amount *reported = &sampler->reported.ring_full;
    uint64_t count = __atomic_load_n(&counter->count, __ATOMIC_ACQUIRE);
    uint64_t value = __atomic_load_n(&counter->value, __ATOMIC_ACQUIRE);
    if (count <= reported->count)
        return;

    int map = bpf_map__fd(sampler->skeleton->maps.lost_by_process);
    struct lost_process process;
    struct lost_amount amount;
    for (int i = 0; i < LOST_PROCESS_LIMIT && bpf_map_get_next_key(map, NULL, &process) == 0; i++) {
        if (bpf_map_lookup_and_delete_elem(map, &process, &amount) == 0)
            report_lost(sampler, &process, amount);
    }

    if (count > reported->count && value > reported->value)
        report_lost(sampler, NULL,
                    (struct lost_amount){0, count - reported->count, value - reported->value});
}

bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink)
{
    sampler->sink = sink;
    sampler->records_left = DRAIN_RECORD_LIMIT;
    ring_buffer__consume(sampler->ring);
    drain_lost(sampler);
    return sampler->records_left > 0;
}

uint64_t sampler_take_unfollowed(struct sampler *sampler)
{
    uint64_t before = sampler->reported.target_table_full;

    sampler->reported.target_table_full =
        __atomic_load_n(&sampler->skeleton->bss->counters.target_table_full, __ATOMIC_RELAXED);
    return sampler->reported.target_table_full - before;
}
