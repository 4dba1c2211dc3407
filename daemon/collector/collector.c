#include "daemon/collector/collector.h"

#include <bpf/libbpf.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "daemon/collector/front_end.h"
#include "daemon/collector/kernel/host.h"
#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/pipeline/totals.h"
#include "daemon/collector/sources/events/counts.h"
#include "daemon/collector/sources/probes/hits.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/ipc/spawn.h"

/* How late BPF may learn that mprotect has made code where other code was. */
#define DRAIN_INTERVAL (250 * MILLISECOND)
/* One drain a second will do with fewer samples than this in it, or with no new mapping this long.
 */
#define QUIET_SAMPLE_LIMIT 32
#define SETTLED_TIME (10 * SECOND)
#define RETRY_INTERVAL (20 * MILLISECOND)

/* A sample is stamped before its walk, and reaches the ring after. */
#define SAMPLE_LATENCY (2 * MILLISECOND)

/* For each sample of the CPU, there may be this many of waits. Past that the threshold rises. */
#define WAITS_PER_SAMPLE 4
#define WAIT_THRESHOLD_LIMIT SECOND

#define OPEN_FILE_LIMIT 4096
#define RESERVED_DESCRIPTORS 80

enum {
    WAKE_FRONT_END,
    WAKE_SIGNAL,
    WAKE_UNWINDER,
    WAKE_WORKERS,
    WAKE_RING,
    WAKE_CPUS,
    WAKE_MOVES,
    WAKE_COUNT
};

static size_t open_file_limit(const struct request *request)
{
    int64_t limit = (int64_t)MINIMUM(host_raise_descriptor_limit(), (uint64_t)INT32_MAX);
    int64_t spare = limit - RESERVED_DESCRIPTORS -
                    2 * (1 + (int64_t)request->event_count) * sysconf(_SC_NPROCESSORS_CONF);

    return (size_t)MAXIMUM(MINIMUM(spare, OPEN_FILE_LIMIT), 8);
}

/* systemd sends SIGTERM to every process of a service, and the front end still wants the rest. */
static int watch_signals(void)
{
    sigset_t signals;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

static int connect_parts(struct collector *collector)
{
    struct sampler_descriptors descriptors = sampler_descriptors(collector->sampler);

    collector->processes.tables.map = descriptors.walk_tables;
    collector->processes.targets_map = descriptors.targets;
    collector->lookups.processes = &collector->processes;
    collector->lookups.files = &collector->files;
    collector->lookups.request = &collector->request;
    collector->pipeline.recorder.request = &collector->request;
    collector->pipeline.recorder.kernel_frame_limit = host_kernel_frame_limit();
    collector->unwinder.inspectors = &collector->inspectors;
    collector->unwinder.lookups = &collector->lookups;
    collector->unwinder.pool = &collector->pool;
    collector->python_codes.sent_map = descriptors.sent_codes;
    collector->pipeline.interpreters.processes_map = descriptors.python_processes;
    collector->pipeline.recorder.python_codes = &collector->python_codes;
    collector->pipeline.lookups = &collector->lookups;
    collector->pipeline.unwinder = &collector->unwinder;
    collector->pipeline.slices = &collector->slices;
    collector->pipeline.incidents = collector->incidents;
    collector->blocked.sampler = collector->sampler;
    collector->blocked.pipeline = &collector->pipeline;
    collector->pipeline.recorder.probes = &collector->probes;
    collector->pipeline.recorder.files = &collector->files;
    collector->pipeline.recorder.kernel = &collector->sideband.kernel;
    kernel_code_init(&collector->sideband.kernel, collector->sampler);
    gpu_init(&collector->gpu, &collector->pipeline, &collector->request);

    int error = rule_pool_init(&collector->pool, descriptors.rule_pool, descriptors.chunk_index);
    if (!error)
        error = moves_init(&collector->sideband.moves, descriptors.moves);
    if (!error)
        error = workers_create(&collector->lookups.workers);
    if (!error)
        error = unwinder_start(&collector->unwinder);
    return error ? log_error(error, "cannot start the collector: %s", strerror(-error)) : 0;
}

static void begin_sampling(struct collector *collector)
{
    const struct request *request = &collector->request;

    if ((request->measures & MEASURE_WAKERS) || probes_take_kernel_stacks(&collector->probes))
        wakers_find_landmarks(&collector->pipeline.wakers);

    slices_init(&collector->slices, request, clock_now());
    collector->sideband.mapped_at = collector->slices.origin;
    collector_set_rate(collector, request->rate);
    sampler_controls(collector->sampler)->known_until = collector->slices.origin;
    sampler_controls(collector->sampler)->counting_since = collector->slices.origin;
    cpus_set_sampling(&collector->cpus, true);

    if (request->measures & MEASURE_COUNTS)
        tally_flush(collector->sampler, &collector->cpus);
    if (request->measures & MEASURE_WAITS)
        blocked_start(&collector->blocked);
}

static int attach_probes(struct collector *collector)
{
    sampler_controls(collector->sampler)->first_generation_until = clock_now();
    return probes_attach(&collector->probes, &collector->inspectors,
                         sampler_descriptors(collector->sampler).targets);
}

int collector_start(struct collector *collector)
{
    const struct request *request = &collector->request;

    collector->signals = watch_signals();
    int error = request_receive(&collector->request, SPAWN_SOCKET);
    if (error || (error = host_check()))
        return error;

    if (!request->shows_bpf_log)
        libbpf_set_print(NULL);

    files_init(&collector->files, open_file_limit(request));
    if ((error = inspectors_init(&collector->inspectors)) ||
        (error = probes_prepare(&collector->probes, request)) ||
        (error = sampler_create(request, &collector->probes.programs, &collector->sampler)) ||
        (error = attach_probes(collector)) ||
        (error = cpus_init(&collector->cpus, request, sampler_descriptors(collector->sampler))) ||
        (error = connect_parts(collector)))
        return error;

    begin_sampling(collector);
    return 0;
}

void collector_stop(struct collector *collector)
{
    gpu_stop(&collector->gpu);
    probes_deinit(&collector->probes);
    cpus_deinit(&collector->cpus);
    moves_deinit(&collector->sideband.moves);
    rule_pool_deinit(&collector->pool);
    sampler_destroy(collector->sampler);
    inspectors_deinit(&collector->inspectors);
}

void collector_set_rate(struct collector *collector, uint32_t rate)
{
    if (rate == collector->rate)
        return;

    collector->rate = rate;
    collector->slices.period = SECOND / rate;
    sampler_controls(collector->sampler)->cpu_period = SECOND / rate;
    sampler_controls(collector->sampler)->wait_threshold =
        collector->request.measures & MEASURE_EVERY_WAIT ? 1 : SECOND / rate;
    cpus_set_period(&collector->cpus, SECOND / rate);
}

static void accept_event(struct collector *collector, struct cursor bytes)
{
    struct trace_event event = cursor_value(&bytes, struct event_record).event;

    timeline_add(slices_at(&collector->slices, event.time), event, bytes.next, bytes.left);
}

static void accept_record(void *context, struct cursor bytes)
{
    struct collector *collector = context;
    struct cursor ahead = bytes;
    uint64_t type = cursor_u64(&ahead);

    if (type == RECORD_CODE)
        python_codes_add(&collector->python_codes, bytes, clock_now());
    else if (type == RECORD_SHIM)
        gpu_accept(&collector->gpu, bytes);
    else if (type == RECORD_EVENT)
        accept_event(collector, bytes);
    else if (type == RECORD_PROBE || type == RECORD_CROWDED_PROBE)
        probe_hits_accept(&collector->probes, &collector->slices, bytes);
    else if (type == RECORD_SECOND_GENERATION)
        probe_links_widen(&collector->probes.links);
    else
        pipeline_accept(&collector->pipeline, bytes);
}

/* Where that goes which has no time of its own. */
static struct slice *current_slice(struct collector *collector)
{
    return slices_at(&collector->slices, collector->slices.latest);
}

static void accept_lost(void *context, enum sample_source source,
                        const struct lost_process *process, struct lost_amount amount,
                        enum loss_reason reason)
{
    struct collector *collector = context;
    struct slice *slice =
        amount.time ? slices_at(&collector->slices, amount.time) : current_slice(collector);

    if (slice)
        totals_add_lost(slice, source, process, amount, reason);
}

static void accept_lost_events(void *context, uint16_t cpu, struct lost_events lost)
{
    struct collector *collector = context;
    uint64_t first = lost.first ? lost.first : collector->slices.latest;

    timeline_add_lost(slices_at(&collector->slices, first),
                      (struct trace_event){first, lost.last - lost.first, lost.count, .cpu = cpu},
                      LOSS_RING_FULL);
}

static void report_incidents(struct collector *collector)
{
    struct slice *slice = current_slice(collector);
    uint64_t *incidents = collector->incidents;

    sampler_take_incidents(collector->sampler, incidents);
    incidents[LOSS_PROBE_MISSED] +=
        probes_take_misses(&collector->probes, clock_now() >= collector->slices.stop_time);
    incidents[LOSS_FILE_TABLE_FULL] += collector->files.closed_early;
    incidents[LOSS_INSPECTOR_RESTARTED] += collector->unwinder.restarts;
    collector->files.closed_early = 0;
    collector->unwinder.restarts = 0;

    for (size_t reason = 0; slice && reason < LOSS_COUNT; reason++)
        slice->profile->incidents[reason] += incidents[reason];
    memset(collector->incidents, 0, sizeof(collector->incidents));
}

static void pace_waits(struct collector *collector)
{
    volatile uint64_t *threshold = &sampler_controls(collector->sampler)->wait_threshold;
    uint64_t budget =
        WAITS_PER_SAMPLE * collector->rate * MAXIMUM(cpus_count_sampled(&collector->cpus), 1U);
    uint64_t taken = sampler_take_wait_count(collector->sampler);

    if (taken > budget)
        *threshold = MINIMUM(*threshold * (taken + budget / 4) / budget, WAIT_THRESHOLD_LIMIT);
    else if (taken < budget / 2)
        *threshold = MAXIMUM(*threshold * 2 / 3, SECOND / collector->rate);
}

/* Since the last housekeeping. */
static bool has_been_quiet(const struct collector *collector)
{
    const struct pipeline *pipeline = &collector->pipeline;

    return pipeline->sample_count - collector->earlier_samples < QUIET_SAMPLE_LIMIT &&
           pipeline->sample_count - pipeline->finished_in_bpf_count == collector->earlier_misses;
}

static void sweep_files(struct collector *collector, uint64_t now)
{
    struct map forgotten = {0};

    files_sweep(&collector->files, now, &forgotten);
    rule_pool_drop_files(&collector->pool, &forgotten);
    map_deinit(&forgotten);
}

static void keep_house(struct collector *collector, uint64_t now)
{
    collector->was_quiet = has_been_quiet(collector);
    collector->earlier_samples = collector->pipeline.sample_count;
    collector->earlier_misses =
        collector->pipeline.sample_count - collector->pipeline.finished_in_bpf_count;

    /* A little early, so that it falls in the turn that ends the next second. */
    collector->next_housekeeping = now + SECOND - RETRY_INTERVAL;
    collector->incidents[LOSS_PROCESS_TABLE_FULL] += processes_sweep(&collector->processes, now);
    sweep_files(collector, now);
    python_codes_sweep(&collector->python_codes, now);
    if (collector->slices.open.count > 0)
        kernel_code_sweep(&collector->sideband.kernel, collector->slices.open.items[0]->begin);
    wakers_sweep(&collector->pipeline.wakers, now);
    if (!(collector->request.measures & MEASURE_EVERY_WAIT))
        pace_waits(collector);
    inspectors_reap(&collector->inspectors);
    targets_sweep(sampler_descriptors(collector->sampler).targets, &collector->next_target);

    if (cpus_refresh(&collector->cpus, now))
        processes_forget(&collector->processes, now, clock_now());
}

/*
 * The order matters. Samples and workers' results are taken first and the records second, so that
 * the records are known up to the time of everything that is then checked against them.
 */
static bool turn(struct collector *collector)
{
    struct sampler_sink sink = {accept_record, accept_lost, accept_lost_events, collector};
    uint64_t now = clock_now();

    if (!sampler_controls(collector->sampler)->first_generation_until)
        probe_links_widen(&collector->probes.links);

    bool is_ring_empty = sampler_drain(collector->sampler, &sink);
    uint64_t drained_until = is_ring_empty ? now : collector->slices.latest;

    slices_at(&collector->slices, MINIMUM(drained_until, collector->slices.stop_time - 1));
    tally_advance(collector->sampler, &collector->cpus, &collector->pipeline,
                  now > MAXIMUM(collector->sideband.mapped_at, collector->sideband.exited_at) +
                            SETTLED_TIME);
    workers_collect(collector->lookups.workers);
    sideband_drain(&collector->sideband, &collector->cpus, &collector->processes,
                   collector->incidents);
    workers_finish(collector->lookups.workers, &collector->lookups);

    unwinder_watch(&collector->unwinder, now);
    gpu_advance(&collector->gpu, now);
    pipeline_advance(&collector->pipeline, now);
    if (collector->request.measures & MEASURE_WAITS)
        blocked_advance(&collector->blocked, drained_until);
    if (is_ring_empty && now >= collector->next_housekeeping)
        keep_house(collector, now);
    report_incidents(collector);

    slices_advance(&collector->slices,
                   MINIMUM(drained_until - SAMPLE_LATENCY, collector->gpu.complete_until));
    if (now >= collector->slices.stop_time && collector->cpus.is_sampling)
        cpus_set_sampling(&collector->cpus, false);
    return is_ring_empty && !pipeline_has_new(&collector->pipeline);
}

static uint64_t next_turn(const struct collector *collector)
{
    uint64_t now = clock_now();
    bool is_quiet = (collector->was_quiet && has_been_quiet(collector)) ||
                    now > collector->sideband.mapped_at + SETTLED_TIME;
    uint64_t interval = is_quiet ? SECOND : DRAIN_INTERVAL;
    if (collector->pipeline.waiting.count > 0 || collector->debug_opener.job)
        interval = RETRY_INTERVAL;

    uint64_t slice_end = slices_next_due(&collector->slices, now - 2 * SAMPLE_LATENCY);
    uint64_t due = MINIMUM(slice_end + SAMPLE_LATENCY, blocked_deadline(&collector->blocked));

    due = MINIMUM(due, gpu_deadline(&collector->gpu));
    return MINIMUM(now + interval, MAXIMUM(due, now + MILLISECOND));
}

int collector_run(struct collector *collector)
{
    for (uint64_t deadline = 0;;) {
        struct pollfd wakes[WAKE_COUNT] = {
            [WAKE_FRONT_END] = {SPAWN_SOCKET, POLLIN, 0},
            [WAKE_SIGNAL] = {collector->signals, POLLIN, 0},
            [WAKE_UNWINDER] = {collector->unwinder.socket, POLLIN, 0},
            [WAKE_WORKERS] = {workers_wakeup(collector->lookups.workers), POLLIN, 0},
            [WAKE_RING] = {sampler_descriptors(collector->sampler).ring_wakeup, POLLIN, 0},
            [WAKE_CPUS] = {collector->cpus.wakeup, POLLIN, 0},
            [WAKE_MOVES] = {moves_wakeup(&collector->sideband.moves), POLLIN, 0},
        };
        poll(wakes, WAKE_COUNT, clock_timeout(deadline));

        if (wakes[WAKE_SIGNAL].revents) {
            cleanup_descriptor(&collector->signals);
            slices_stop(&collector->slices, clock_now());
        }

        int result = wakes[WAKE_FRONT_END].revents ? front_end_serve(collector) : 0;
        if (result)
            return result;

        /* Most messages can be dealt with without a turn, which reads every CPU's ring. */
        bool is_due = wakes[WAKE_UNWINDER].revents && unwinder_receive(&collector->unwinder);
        is_due |= wakes[WAKE_WORKERS].revents || wakes[WAKE_RING].revents ||
                  wakes[WAKE_CPUS].revents || wakes[WAKE_MOVES].revents || clock_now() >= deadline;

        if (is_due)
            deadline = turn(collector) ? next_turn(collector) : 0;
        else
            deadline = MINIMUM(deadline, next_turn(collector));

        result = front_end_deliver(collector);
        if (result)
            return MINIMUM(result, 0);
    }
}
