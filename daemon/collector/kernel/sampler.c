#include "daemon/collector/kernel/sampler.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <sys/mman.h>
#include <sys/utsname.h>

#include "bpf/sampler.skel.h"
#include "daemon/collector/kernel/features.h"
#include "daemon/collector/kernel/host.h"
#include "daemon/collector/kernel/sizes.h"
#include "daemon/collector/kernel/targets.h"
#include "lib/base/log.h"

/* For a timeline or for probes, it is this many times larger. */
#define TIMELINE_RING_FACTOR 8
/* For each CPU, the threads whose brief turns the timer follows. It forgets the least sampled. */
#define TIMED_THREADS_PER_CPU 512
#define DRAIN_RECORD_LIMIT 16384
/* Half of the kernel's buffer. A task whose output overflowed that would be visited twice. */
#define ITERATOR_READ_SIZE 16384

struct sampler {
    struct sampler_bpf *skeleton;
    struct ring_buffer *ring;
    struct count_entry *quick_counts;
    const struct sampler_sink *sink;
    unsigned records_left;
    /* The part of BPF's counters that has been passed on. */
    struct sampler_counters reported;
};

static uint32_t ring_size(const struct request *request)
{
    uint32_t size = sizes_of_host()->sample_ring;

    return (request->measures & MEASURE_TIMELINE) || request->probes.count > 0
               ? size * TIMELINE_RING_FACTOR
               : size;
}

static uint32_t quick_entry_count(void)
{
    return (uint32_t)libbpf_num_possible_cpus() * 2 * QUICK_ENTRY_COUNT;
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

static int configure(const struct request *request, struct sampler_settings *settings)
{
    *settings = (struct sampler_settings){
        .pid_namespace = host_pid_namespace(),
        .ring_size = ring_size(request),
        .rule_words = sizes_of_host()->rule_words,
        .event_count = (uint32_t)request->event_count,
        .takes_cpu = request->measures & MEASURE_CPU,
        .takes_waits = request->measures & MEASURE_WAITS,
        .takes_wakers = request->measures & MEASURE_WAKERS,
        .takes_counts = request->measures & MEASURE_COUNTS,
        .takes_timeline = request->measures & MEASURE_TIMELINE,
    };
    for (uint64_t step = 0; step < SHORT_STEP_COUNT; step++)
        settings->short_buckets[step] = (uint8_t)histogram_bucket(step << SHORT_STEP_BITS);
    for (size_t i = 0; i < request->event_count; i++) {
        const struct event *event = &request->events[i];

        settings->thinned_rates[i] = request_thinned_rate(request, event);
        settings->minor_fault_events |= event_counts_faults(event, PERF_COUNT_SW_PAGE_FAULTS_MIN)
                                        << i;
        settings->major_fault_events |= event_counts_faults(event, PERF_COUNT_SW_PAGE_FAULTS_MAJ)
                                        << i;
    }

    int error = kernel_features_configure(settings);
    return error ? error : targets_configure(request, settings);
}

static void choose_timeline_programs(struct sampler_bpf *skeleton, uint32_t measures)
{
    const struct {
        struct bpf_program *program;
        enum measure measure;
    } needs[] = {
        {skeleton->progs.trace_waking, MEASURE_TIMELINE},
        {skeleton->progs.enter_handler, MEASURE_INTERRUPTS},
        {skeleton->progs.leave_handler, MEASURE_INTERRUPTS},
        {skeleton->progs.enter_timer, MEASURE_INTERRUPTS},
        {skeleton->progs.leave_timer, MEASURE_INTERRUPTS},
        {skeleton->progs.enter_softirq, MEASURE_INTERRUPTS},
        {skeleton->progs.leave_softirq, MEASURE_INTERRUPTS},
        {skeleton->progs.queue_work, MEASURE_QUEUED_WORK},
        {skeleton->progs.start_work, MEASURE_QUEUED_WORK},
        {skeleton->progs.finish_work, MEASURE_QUEUED_WORK},
    };

    for (size_t i = 0; i < ARRAY_SIZE(needs); i++)
        bpf_program__set_autoload(needs[i].program, measures & needs[i].measure);

    bpf_map__set_max_entries(skeleton->maps.lost_events, measures & MEASURE_TIMELINE
                                                             ? (uint32_t)libbpf_num_possible_cpus()
                                                             : 1);
    bpf_map__set_autocreate(skeleton->maps.queued_work, measures & MEASURE_QUEUED_WORK);
    bpf_map__set_autocreate(skeleton->maps.running_work, measures & MEASURE_QUEUED_WORK);
}

/* The verifier takes time over each, and an attached one costs the whole host. */
static void choose_programs(struct sampler_bpf *skeleton, const struct request *request,
                            const struct sampler_settings *settings)
{
    bool waits = settings->takes_waits;
    bool samples_events = false;

    for (size_t i = 0; i < request->event_count; i++)
        samples_events |= request->events[i].is_sampled;

    bpf_program__set_autoload(skeleton->progs.follow_fork,
                              settings->target_kind == TARGET_LISTED || settings->takes_timeline);
    bpf_program__set_autoload(skeleton->progs.follow_exec, settings->image_name_length > 0 ||
                                                               settings->command_pid ||
                                                               settings->takes_timeline);
    bpf_program__set_autoload(skeleton->progs.follow_exit,
                              settings->takes_counts || settings->takes_timeline);
    bpf_program__set_autoload(skeleton->progs.follow_mapping, settings->follows_mappings);
    bpf_program__set_autoload(skeleton->progs.sample_cpu, request->measures & MEASURE_CPU);
    bpf_program__set_autoload(skeleton->progs.sample_event, samples_events);
    bpf_program__set_autoload(skeleton->progs.follow_switch, waits || settings->takes_counts);
    bpf_program__set_autoload(skeleton->progs.follow_resumption, waits);
    bpf_program__set_autoload(skeleton->progs.follow_waking, settings->takes_wakers);
    bpf_program__set_autoload(skeleton->progs.visit_waiting, waits);
    bpf_program__set_autoload(skeleton->progs.follow_rename, request->measures & MEASURE_GPU);
    bpf_program__set_autoload(skeleton->progs.count_running, settings->takes_counts);
    choose_timeline_programs(skeleton, request->measures);
}

static void size_maps(struct sampler_bpf *skeleton, const struct sampler_settings *settings)
{
    uint32_t contexts = settings->takes_waits ? CAPTURE_CONTEXT_COUNT : 1;

    if (settings->probe_context_count > 0)
        contexts = CAPTURE_CONTEXT_COUNT + settings->probe_context_count;

    bpf_map__set_max_entries(skeleton->maps.ring, settings->ring_size);
    bpf_map__set_value_size(skeleton->maps.rule_pool, RULE_POOL_SIZE(settings->rule_words));
    bpf_map__set_max_entries(skeleton->maps.chunk_index, sizes_of_host()->rule_chunks);
    bpf_map__set_max_entries(skeleton->maps.scratch_space, contexts);
    bpf_map__set_max_entries(skeleton->maps.python_space, contexts);
    bpf_map__set_max_entries(skeleton->maps.recent_rules, contexts);
    bpf_map__set_max_entries(skeleton->maps.counted_events,
                             (uint32_t)libbpf_num_possible_cpus() * settings->event_count + 1);
    bpf_map__set_max_entries(
        skeleton->maps.timed_threads,
        settings->takes_waits ? 1 : (uint32_t)libbpf_num_possible_cpus() * TIMED_THREADS_PER_CPU);
    if (settings->target_kind != TARGET_LISTED)
        bpf_map__set_max_entries(skeleton->maps.targets, 1);
    bpf_map__set_max_entries(skeleton->maps.quick_counts,
                             settings->takes_counts ? quick_entry_count() : 1);
    if (!settings->is_realtime || !(settings->takes_waits || settings->takes_counts))
        bpf_map__set_max_entries(skeleton->maps.realtime_threads, 1);
    if (!settings->takes_counts)
        bpf_map__set_max_entries(skeleton->maps.process_counts, 1);
}

static int load(struct sampler *sampler, const struct request *request,
                struct probe_programs *probes, const struct sampler_settings *settings)
{
    struct sampler_bpf *skeleton = sampler->skeleton = sampler_bpf__open();
    if (!skeleton)
        return -errno;

    skeleton->rodata->settings = *settings;
    choose_programs(skeleton, request, settings);
    size_maps(skeleton, settings);

    int error = probe_programs_choose(probes, skeleton);
    if (!error)
        error = sampler_bpf__load(skeleton);
    if (!error)
        error = sampler_bpf__attach(skeleton);
    if (error)
        return error;

    void *counts =
        settings->takes_counts
            ? mmap(NULL, quick_entry_count() * sizeof(struct count_entry), PROT_READ | PROT_WRITE,
                   MAP_SHARED, bpf_map__fd(skeleton->maps.quick_counts), 0)
            : NULL;
    if (counts == MAP_FAILED)
        return -errno;

    sampler->quick_counts = counts;
    sampler->ring =
        ring_buffer__new(bpf_map__fd(skeleton->maps.ring), receive_record, sampler, NULL);
    return sampler->ring ? 0 : -errno;
}

int sampler_create(const struct request *request, struct probe_programs *probes,
                   struct sampler **result)
{
    struct sampler_settings settings;
    int error = configure(request, &settings);
    if (error)
        return error;

    probe_programs_configure(probes, &settings);

    struct sampler *sampler = NEW(struct sampler);
    error = load(sampler, request, probes, &settings);
    if (error)
        report_load_failure(error);
    else
        error = targets_seed(request, &settings, bpf_map__fd(sampler->skeleton->maps.targets));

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

    if (sampler->quick_counts)
        munmap(sampler->quick_counts, quick_entry_count() * sizeof(struct count_entry));
    ring_buffer__free(sampler->ring);
    sampler_bpf__destroy(sampler->skeleton);
    free(sampler);
}

struct sampler_descriptors sampler_descriptors(const struct sampler *sampler)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;

    return (struct sampler_descriptors){
        .cpu_program = bpf_program__fd(skeleton->progs.sample_cpu),
        .event_program = bpf_program__fd(skeleton->progs.sample_event),
        .counting_program = bpf_program__fd(skeleton->progs.count_running),
        .counted_events = bpf_map__fd(skeleton->maps.counted_events),
        .doorbells = bpf_map__fd(skeleton->maps.doorbells),
        .process_counts = bpf_map__fd(skeleton->maps.process_counts),
        .targets = bpf_map__fd(skeleton->maps.targets),
        .walk_tables = bpf_map__fd(skeleton->maps.walk_tables),
        .moves = bpf_map__fd(skeleton->maps.moves),
        .chunk_index = bpf_map__fd(skeleton->maps.chunk_index),
        .rule_pool = bpf_map__fd(skeleton->maps.rule_pool),
        .python_processes = bpf_map__fd(skeleton->maps.python_processes),
        .sent_codes = bpf_map__fd(skeleton->maps.sent_codes),
        .ring_wakeup = ring_buffer__epoll_fd(sampler->ring),
    };
}

volatile struct sampler_controls *sampler_controls(struct sampler *sampler)
{
    return &sampler->skeleton->bss->controls;
}

struct count_entry *sampler_quick_counts(struct sampler *sampler, uint32_t cpu, uint8_t epoch)
{
    return sampler->quick_counts + (cpu * 2 + epoch % 2) * QUICK_ENTRY_COUNT;
}

void sampler_find_idle_cpus(struct sampler *sampler, bool *is_idle)
{
    const struct bpf_map *map = sampler->skeleton->maps.wait_slots;
    size_t count = (size_t)libbpf_num_possible_cpus();
    size_t words = bpf_map__value_size(map) / sizeof(int);
    AUTO_FREE int *slots = NEW_ARRAY(int, (count * words));

    if (bpf_map_lookup_elem(bpf_map__fd(map), &(uint32_t){0}, slots))
        return;
    for (size_t cpu = 0; cpu < MINIMUM(count, (size_t)CPU_LIMIT); cpu++)
        is_idle[cpu] = slots[cpu * words] == 0;
}

const char *sampler_name_kernel_address(struct sampler *sampler, uint64_t address)
{
    const struct sampler_bpf *skeleton = sampler->skeleton;
    LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = &address, .ctx_size_in = sizeof(address));
    int error =
        bpf_prog_test_run_opts(bpf_program__fd(skeleton->progs.name_kernel_address), &options);

    return error || !options.retval ? "" : skeleton->bss->kernel_name;
}

int sampler_visit_waiting(struct sampler *sampler, struct buffer *output)
{
    AUTO_CLOSE int iterator = bpf_iter_create(bpf_link__fd(sampler->skeleton->links.visit_waiting));

    while (iterator >= 0) {
        vector_reserve(output, ITERATOR_READ_SIZE);
        ssize_t size = read(iterator, output->items + output->count, ITERATOR_READ_SIZE);

        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            return size == 0 ? 0 : -errno;
        output->count += (size_t)MAXIMUM(size, 0);
    }
    return iterator;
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

/* As above, the total is read first. */
static void drain_lost_events(struct sampler *sampler)
{
    const struct sampler_sink *sink = sampler->sink;
    uint64_t total =
        __atomic_load_n(&sampler->skeleton->bss->counters.events_lost, __ATOMIC_RELAXED);
    uint64_t *reported = &sampler->reported.events_lost;
    int map = bpf_map__fd(sampler->skeleton->maps.lost_events);
    struct lost_events lost;

    if (total <= *reported)
        return;

    for (uint32_t cpu = 0; cpu < (uint32_t)libbpf_num_possible_cpus(); cpu++) {
        if (bpf_map_lookup_and_delete_elem(map, &cpu, &lost) == 0 && lost.count > 0) {
            *reported += lost.count;
            sink->lost_events(sink->context, (uint16_t)cpu, lost);
        }
    }
    if (total > *reported)
        sink->lost_events(sink->context, TRACE_NO_CPU,
                          (struct lost_events){.count = total - *reported});
    *reported = MAXIMUM(*reported, total);
}

bool sampler_drain(struct sampler *sampler, const struct sampler_sink *sink)
{
    sampler->sink = sink;
    sampler->records_left = DRAIN_RECORD_LIMIT;
    ring_buffer__consume(sampler->ring);
    drain_lost(sampler, RING_FULL);
    drain_lost(sampler, RING_BUSY);
    drain_lost_events(sampler);
    return sampler->records_left > 0;
}

static uint64_t take_growth(const uint64_t *counter, uint64_t *reported)
{
    uint64_t before = *reported;

    *reported = __atomic_load_n(counter, __ATOMIC_RELAXED);
    return *reported - before;
}

void sampler_take_incidents(struct sampler *sampler, uint64_t incidents[LOSS_COUNT])
{
    const struct sampler_counters *counters = &sampler->skeleton->bss->counters;

    incidents[LOSS_TARGET_TABLE_FULL] +=
        take_growth(&counters->target_table_full, &sampler->reported.target_table_full);
    incidents[LOSS_SWITCH_MISSED] +=
        take_growth(&counters->switches_missed, &sampler->reported.switches_missed);
}

uint64_t sampler_count_hashed(struct sampler *sampler, uint64_t taken)
{
    sampler->reported.counts_hashed += taken;
    return __atomic_load_n(&sampler->skeleton->bss->counters.counts_hashed, __ATOMIC_RELAXED) -
           sampler->reported.counts_hashed;
}

uint64_t sampler_take_wait_count(struct sampler *sampler)
{
    return take_growth(&sampler->skeleton->bss->counters.waits_taken,
                       &sampler->reported.waits_taken);
}
