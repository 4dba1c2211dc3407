#include "daemon/collector/loop.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "daemon/collector/front_end.h"
#include "daemon/collector/kernel/targets.h"
#include "daemon/collector/pipeline/totals.h"
#include "daemon/collector/process/lookups/memories.h"
#include "lib/base/clock.h"
#include "lib/ipc/spawn.h"

/* How late BPF may learn that mprotect has made code where other code was. */
#define DRAIN_INTERVAL (250 * MILLISECOND)
/* One drain a second will do with fewer samples than this in it, or with no new mapping this long.
 */
#define QUIET_SAMPLE_LIMIT 32
#define SETTLED_TIME (10 * SECOND)
#define RETRY_INTERVAL (20 * MILLISECOND)
/* Gives back what a burst has left. The next window must fault its memory in again, so it is rare.
 */
#define TRIM_INTERVAL (120 * SECOND)

/* A sample is stamped before its walk, and reaches the ring after. */
#define SAMPLE_LATENCY (2 * MILLISECOND)

enum {
    WAKE_FRONT_END,
    WAKE_SIGNAL,
    WAKE_WORKERS,
    WAKE_RING,
    WAKE_CPUS,
    WAKE_MOVES,
    WAKE_UNWINDER,
    WAKE_DECODER = WAKE_UNWINDER + INSPECTOR_LANE_LIMIT,
    WAKE_SOURCE = WAKE_DECODER + INSPECTOR_LANE_LIMIT,
    WAKE_COUNT = WAKE_SOURCE + INSPECTOR_LANE_LIMIT
};

struct loop {
    struct collector *collector;
    struct front_end front_end;
    uint64_t next_housekeeping;
    uint64_t next_trim;
    /* As of the last: the samples so far, those that BPF could not finish, and whether few had
     * come. */
    uint64_t earlier_samples;
    uint64_t earlier_misses;
    bool was_quiet;
    uint32_t next_target;
};

/* systemd sends SIGTERM to every process of a service, and the front end still wants the rest. */
int loop_watch_signals(void)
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

static void accept_record(void *context, enum record_type type, struct cursor *bytes)
{
    struct collector *collector = context;

    if (type == RECORD_FUNCTION)
        functions_add(&collector->functions, bytes, clock_now());
    else
        sources_accept(&collector->sources, type, bytes);
}

static void accept_lost(void *context, enum sample_source source,
                        const struct lost_process *process, struct lost_amount amount,
                        enum loss_reason reason)
{
    struct slices *slices = &((struct collector *)context)->slices;
    struct slice *slice = slices_at(slices, amount.time ? amount.time : slices->latest);

    if (slice)
        totals_add_lost(slice, source, process, amount, reason);
}

static void report_incidents(struct collector *collector)
{
    struct slice *slice = slices_at(&collector->slices, collector->slices.latest);
    uint64_t *counts = collector->incidents.counts;

    for (size_t reason = 0; slice && reason < LOSS_COUNT; reason++)
        slice->profile->incidents[reason] += counts[reason];
    collector->incidents = (struct incidents){0};
}

/* Since the last housekeeping. */
static bool has_been_quiet(const struct loop *loop)
{
    const struct pipeline *pipeline = &loop->collector->pipeline;

    return pipeline->sample_count - loop->earlier_samples < QUIET_SAMPLE_LIMIT &&
           pipeline->sample_count - pipeline->finished_in_bpf_count == loop->earlier_misses;
}

static void sweep_files(struct collector *collector, uint64_t now)
{
    struct map forgotten = {0};

    if (files_sweep(&collector->files, now, &forgotten))
        slices_flush(&collector->slices);

    /* BPF has been told to stop in a banned file's code. */
    strikes_sweep(&collector->unwinder.client.strikes, now, &forgotten);
    rule_pool_drop_files(&collector->pool, &forgotten);
    map_deinit(&forgotten);
}

static void keep_house(struct loop *loop, uint64_t now)
{
    struct collector *collector = loop->collector;

    loop->was_quiet = has_been_quiet(loop);
    loop->earlier_samples = collector->pipeline.sample_count;
    loop->earlier_misses = loop->earlier_samples - collector->pipeline.finished_in_bpf_count;

    /* A little early, so that it falls in the turn that ends the next second. */
    loop->next_housekeeping = now + SECOND - RETRY_INTERVAL;
    collector->incidents.counts[LOSS_PROCESS_TABLE_FULL] +=
        processes_sweep(&collector->processes, now);
    sweep_files(collector, now);
    memories_sweep(&collector->lookups, now);
    functions_sweep(&collector->functions, now);
    if (collector->slices.open.count > 0)
        kernel_code_sweep(&collector->kernel_code, collector->slices.open.items[0]->begin);
    inspectors_sweep(&collector->inspectors);
    targets_sweep(collector->processes.targets.descriptor, &loop->next_target);

    if (now >= loop->next_trim) {
        malloc_trim(0);
        loop->next_trim = now + TRIM_INTERVAL;
    }

    if (cpus_refresh(&collector->cpus, now))
        processes_forget(&collector->processes, now, clock_now());
}

/*
 * The order matters. Samples and workers' results are taken first and the records second, so that
 * the records are known up to the time of everything that is then checked against them. Returns
 * whether there is nothing more to do at once.
 */
static bool take_turn(struct loop *loop)
{
    struct collector *collector = loop->collector;
    struct slices *slices = &collector->slices;
    uint64_t now = clock_now();
    bool is_ring_empty = sampler_drain(
        collector->sampler, &(struct sampler_sink){accept_record, accept_lost, collector});
    struct turn turn = {
        .now = now,
        .drained_until = is_ring_empty ? now : slices->latest,
        .processes_changed_at =
            MAXIMUM(collector->sideband.mapped_at, collector->sideband.exited_at),
        .is_housekeeping = is_ring_empty && now >= loop->next_housekeeping,
    };

    slices_at(slices, MINIMUM(turn.drained_until, slices->stop_time - 1));
    sources_take(&collector->sources, &turn);
    workers_collect(collector->workers);
    sideband_drain(&collector->sideband);
    workers_finish(collector->workers, &collector->lookups);

    devices_watch(&collector->files.devices, now);
    unwinder_watch(&collector->unwinder);
    sources_advance(&collector->sources, &turn);
    functions_advance(&collector->functions);
    pipeline_advance(&collector->pipeline, now);
    uint64_t settled_until = sources_settle(&collector->sources, &turn);
    if (turn.is_housekeeping)
        keep_house(loop, now);
    report_incidents(collector);

    slices_advance(slices, MINIMUM(turn.drained_until - SAMPLE_LATENCY, settled_until));
    if (now >= slices->stop_time)
        collector_end_sampling(collector);
    return is_ring_empty && !collector->pipeline.has_new;
}

static uint64_t next_turn(const struct loop *loop)
{
    const struct collector *collector = loop->collector;
    uint64_t now = clock_now();
    bool is_quiet = (loop->was_quiet && has_been_quiet(loop)) ||
                    now > collector->sideband.mapped_at + SETTLED_TIME;
    uint64_t interval = is_quiet ? SECOND : DRAIN_INTERVAL;
    if (collector->pipeline.waiting.count > collector->pipeline.lingering_count ||
        loop->front_end.debug_opener.job)
        interval = RETRY_INTERVAL;

    uint64_t slice_end = slices_next_due(&collector->slices, now - 2 * SAMPLE_LATENCY);
    uint64_t due = MINIMUM(slice_end + SAMPLE_LATENCY, sources_deadline(&collector->sources));
    return MINIMUM(now + interval, MAXIMUM(due, now + MILLISECOND));
}

int loop_run(struct collector *collector, int signals)
{
    struct loop loop = {collector};
    struct inspector_client *of_source = sources_client(&collector->sources);

    front_end_init(&loop.front_end, collector);
    for (uint64_t deadline = 0;;) {
        struct pollfd wakes[WAKE_COUNT] = {
            [WAKE_FRONT_END] = {SPAWN_SOCKET, POLLIN, 0},
            [WAKE_SIGNAL] = {signals, POLLIN, 0},
            [WAKE_WORKERS] = {workers_wakeup(collector->workers), POLLIN, 0},
            [WAKE_RING] = {sampler_wakeup(collector->sampler), POLLIN, 0},
            [WAKE_CPUS] = {collector->cpus.wakeup, POLLIN, 0},
            [WAKE_MOVES] = {moves_wakeup(&collector->moves), POLLIN, 0},
        };
        inspector_client_wakeups(&collector->unwinder.client, &wakes[WAKE_UNWINDER]);
        inspector_client_wakeups(&collector->functions.decoder, &wakes[WAKE_DECODER]);
        inspector_client_wakeups(of_source, &wakes[WAKE_SOURCE]);
        poll(wakes, WAKE_COUNT, clock_timeout(deadline));

        if (wakes[WAKE_SIGNAL].revents) {
            cleanup_descriptor(&signals);
            slices_stop(&collector->slices, clock_now());
        }

        int result = wakes[WAKE_FRONT_END].revents ? front_end_serve(&loop.front_end) : 0;
        if (result)
            return result;

        /* Most messages can be dealt with without a turn, which reads every CPU's ring. */
        bool is_due = (wakes[WAKE_UNWINDER].revents || wakes[WAKE_UNWINDER + 1].revents) &&
                      inspector_client_receive(&collector->unwinder.client);
        is_due |=
            wakes[WAKE_DECODER].revents && inspector_client_receive(&collector->functions.decoder);
        is_due |= (wakes[WAKE_SOURCE].revents || wakes[WAKE_SOURCE + 1].revents) &&
                  inspector_client_receive(of_source);
        is_due |= wakes[WAKE_WORKERS].revents || wakes[WAKE_RING].revents ||
                  wakes[WAKE_CPUS].revents || wakes[WAKE_MOVES].revents || clock_now() >= deadline;

        if (is_due)
            deadline = take_turn(&loop) ? next_turn(&loop) : 0;
        else
            deadline = MINIMUM(deadline, next_turn(&loop));

        result = front_end_deliver(&loop.front_end);
        if (result)
            return MINIMUM(result, 0);
    }
}
