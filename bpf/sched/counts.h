/*
 * Keeps each process's counts. After each turn (one run of a thread on a CPU), it adds the perf
 * counters' growth and the scheduler's statistics for that turn.
 */
#pragma once

#include "bpf/shared.h"
#include "bpf/steal.h"
#include "bpf/threads.h"

/* Apart for each CPU, so that the threads of a process share no cache line. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, COUNTED_PROCESS_LIMIT);
    __type(key, struct count_key);
    __type(value, struct count_entry);
} process_counts SEC(".maps");

/*
 * A look-up in that costs a quarter of the whole hook. So the first processes to be switched in an
 * epoch, which tend to be the busiest, have their entries here. The collector sets the size.
 */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __type(key, uint32_t);
    __type(value, struct count_entry);
} quick_counts SEC(".maps");

/* For each CPU, each event. The collector sets the size. */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __uint(key_size, sizeof(uint32_t));
    __uint(value_size, sizeof(uint32_t));
} counted_events SEC(".maps");

#define WHOLE_SHARE 1024

/* Past this many switches on a CPU in a second, one brief turn in 2^THINNING_BITS is counted. */
#define EXACT_SWITCH_LIMIT 10000
#define SECOND_BITS 30
#define BRIEF_TURN 100000
#define THINNING_BITS 3

struct turn_end {
    uint64_t time;
    /* 0 if the task is no target. */
    uint32_t pid;
    /* SWITCH_REASON_COUNT if the task goes on running. */
    uint32_t reason;
    /* How long it waited on a run queue before this turn. */
    uint64_t latency;
    /* UINT64_MAX unless its switch-in was not seen, so that the counters hold another's events. */
    uint64_t length;
    /* The kernel's count of its page faults in that length of time. */
    struct fault_counts faults;
};

struct turn {
    /* When the running task was switched in, plus what has been stolen since, or 0. */
    uint64_t began;
    /* Up to when it has been counted. */
    uint64_t counted_until;
    /* The last result of read_steal. */
    uint64_t steal;
    /* In this second of the clock. */
    uint64_t second;
    uint64_t switches;
    uint64_t random;
    struct bpf_perf_event_value readings[EVENT_LIMIT];
};

struct count_entry empty_entry;

static __always_inline bool is_same_key(const struct count_key *left, const struct count_key *right)
{
    return left->pid == right->pid && left->exec_count == right->exec_count;
}

/* Uses the quick entry if that is free, and otherwise the hash. */
static __noinline struct count_entry *claim_entry(struct count_entry *entry,
                                                  const struct count_key *key,
                                                  struct task_struct *task, uint64_t now)
{
    if (entry->key.pid)
        entry = bpf_map_lookup_elem(&process_counts, key);
    if (!entry) {
        if (!bpf_map_update_elem(&process_counts, key, &empty_entry, BPF_NOEXIST))
            __sync_fetch_and_add(&counters.counts_hashed, 1);
        entry = bpf_map_lookup_elem(&process_counts, key);
    }
    if (!entry) {
        __sync_fetch_and_add(&counters.switches_missed, 1);
        return NULL;
    }

    if (!entry->key.pid) {
        entry->key = *key;
        entry->time = now;
        entry->flags = identify(&entry->task, task, key->pid);
    }
    return entry;
}

static __always_inline struct count_entry *find_entry(struct task_struct *task, uint32_t pid,
                                                      uint64_t now, uint64_t epoch)
{
    struct count_key key = {pid, bpf_get_smp_processor_id(), task->self_exec_id, epoch};
    uint32_t place = (key.cpu * 2 + epoch % 2) * QUICK_ENTRY_COUNT + pid % QUICK_ENTRY_COUNT;
    struct count_entry *entry = bpf_map_lookup_elem(&quick_counts, &place);

    return !entry || is_same_key(&entry->key, &key) ? entry : claim_entry(entry, &key, task, now);
}

static __always_inline void add_duration(struct histogram *histogram, uint64_t duration,
                                         uint64_t weight)
{
    uint64_t step = duration >> SHORT_STEP_BITS;
    uint64_t bucket = step < SHORT_STEP_COUNT
                          ? settings.short_buckets[at_most(step, SHORT_STEP_COUNT - 1)]
                          : histogram_bucket(duration);

    histogram->buckets[at_most(bucket, HISTOGRAM_SIZE - 1)] += weight;
    histogram->sum += duration * weight;
    if (duration > histogram->maximum)
        histogram->maximum = duration;
}

/* Where a kernel gives only the count, the collector has pinned the event, so it runs all the time.
 */
static __always_inline bool read_counter(uint64_t place, struct bpf_perf_event_value *reading)
{
    if (settings.reads_counter_times)
        return !bpf_perf_event_read_value(&counted_events, place, reading, sizeof(*reading));

    reading->counter = bpf_perf_event_read(&counted_events, place);
    reading->enabled = reading->running = bpf_ktime_get_ns() - controls.counting_since;
    return (int64_t)reading->counter >= 0;
}

/* The part of an event's growth that is the task's. Only page faults are known for each task. */
static __always_inline uint64_t own_part(uint32_t index, uint64_t growth,
                                         const struct turn_end *end, uint64_t elapsed)
{
    if (end->length >= elapsed)
        return growth;

    bool has_minor = settings.minor_fault_events >> index & 1;
    bool has_major = settings.major_fault_events >> index & 1;
    if (has_minor || has_major)
        return at_most(growth, has_minor * end->faults.minor + has_major * end->faults.major);

    uint64_t share = end->length * WHOLE_SHARE / elapsed;
    return (growth * share + WHOLE_SHARE / 2) / WHOLE_SHARE;
}

/* Global, so that the verifier checks it once. `count` may be NULL. */
__noinline int read_event(uint32_t index, struct bpf_perf_event_value *last,
                          struct event_count *count, const struct turn_end *end, uint64_t elapsed)
{
    struct bpf_perf_event_value now;
    uint64_t place = bpf_get_smp_processor_id() * settings.event_count + index;
    if (!last || !end || !read_counter(place, &now))
        return 0;

    /* The event is a new one if its CPU has been offline. */
    if (count && now.enabled >= last->enabled && now.counter >= last->counter) {
        count->value += own_part(index, now.counter - last->counter, end, elapsed);
        count->enabled += now.enabled - last->enabled;
        count->running += now.running - last->running;
    }
    *last = now;
    return 0;
}

/*
 * How many turns this one is to count for, which may be none. Counting is a quarter of the hook's
 * cost, so a daemon that reads no events thins it in a storm of switches. `smolder stat` never
 * does.
 */
static __always_inline uint64_t weigh_turn(struct turn *turn, const struct turn_end *end,
                                           uint64_t now)
{
    if (!settings.takes_waits || settings.event_count > 0)
        return 1;

    turn->switches = turn->second == now >> SECOND_BITS ? turn->switches + 1 : 0;
    turn->second = now >> SECOND_BITS;
    if (turn->switches <= EXACT_SWITCH_LIMIT || end->reason == SWITCH_REASON_COUNT ||
        now - turn->began >= BRIEF_TURN || end->latency >= BRIEF_TURN)
        return 1;

    turn->random = turn->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return turn->random >> (64 - THINNING_BITS) ? 0 : 1 << THINNING_BITS;
}

/*
 * How much of `elapsed` the hypervisor took. A brief turn has too little to be worth the reading,
 * but what an idle CPU waited to be woken must not be put down to the task that comes next.
 */
static __always_inline uint64_t stolen_part(struct turn *turn, struct task_struct *task,
                                            uint64_t elapsed)
{
    uint64_t before = turn->steal;

    if (elapsed >= BRIEF_TURN || !task->pid)
        turn->steal = read_steal(task);
    return at_most(turn->steal - before, elapsed);
}

/* Counts what the current task has done since the last call. */
static __always_inline void count_turn(struct turn *turn, struct task_struct *task,
                                       const struct turn_end *end)
{
    /* A flush reads the true clock, which a switch may be a little behind. */
    uint64_t now = end->time > turn->counted_until ? end->time : turn->counted_until;
    uint64_t elapsed = now - turn->counted_until;
    uint64_t stolen = stolen_part(turn, task, elapsed);
    uint64_t weight = weigh_turn(turn, end, now);
    if (weight == 0) {
        turn->began = turn->counted_until = now;
        return;
    }

    /* A flush comes just after the epoch has changed, and completes the one before. */
    uint64_t epoch = controls.count_epoch - (end->reason == SWITCH_REASON_COUNT);
    struct count_entry *entry =
        end->pid && turn->counted_until ? find_entry(task, end->pid, now, epoch) : NULL;
    for (uint32_t i = 0; i < EVENT_LIMIT && i < settings.event_count; i++)
        read_event(i, &turn->readings[i], entry ? &entry->counts.events[i] : NULL, end, elapsed);

    if (entry)
        entry->counts.cpu_time += at_most(elapsed - stolen, end->length) * weight;
    if (turn->began)
        turn->began += stolen;
    turn->counted_until = now;
    if (end->reason == SWITCH_REASON_COUNT)
        return;

    if (entry)
        entry->counts.switches[at_most(end->reason, SWITCH_REASON_COUNT - 1)] += weight;
    if (entry && turn->began) {
        add_duration(&entry->counts.time_slices, at_most(now - turn->began, end->length), weight);
        add_duration(&entry->counts.latencies, end->latency, weight);
    }
    turn->began = now;
}
