/* The BPF programs that take samples on the CPU timer and on other perf events. */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/sampling/multiplexing.h"
#include "bpf/sampling/openmp.h"
#include "bpf/sched/watches.h"
#include "bpf/steal.h"
#include "bpf/thinning.h"
#include "bpf/threads.h"

/* A span of pacing lasts about a second. */
#define PACE_SPAN_SHIFT 30
#define PACE_SHIFT_LIMIT 24

/*
 * The kernel's own way to a frequency guesses a period from the last one, which is far off for
 * events that come in bursts, as page faults do. So software events come here one by one.
 */
struct event_pace {
    uint32_t phase;
    uint32_t span;
    uint32_t taken;
    /* One event in `interval` is kept. That is at least 1 << shift, and varies so as to fall into
     * step with no loop. */
    uint32_t shift;
    uint32_t interval;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, EVENT_LIMIT);
    __type(key, uint32_t);
    __type(value, struct event_pace);
} event_paces SEC(".maps");

/* As of each event's last sample on this CPU. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, EVENT_LIMIT);
    __type(key, uint32_t);
    __type(value, struct counter_times);
} sampled_times SEC(".maps");

/* An LRU map, since without the switch hook no thread's end is seen. The collector sets the size.
 */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __type(key, struct thread_key);
    __type(value, struct timed_turns);
} timed_threads SEC(".maps");

static __always_inline void set_pace(struct event_pace *pace, uint32_t shift)
{
    pace->shift = shift;
    pace->interval = (1U << shift) + (bpf_get_prandom_u32() & ((1U << shift) - 1)) / 2;
}

/* Global, so that the verifier checks it once. */
__noinline uint64_t thin_event(uint32_t index, uint32_t rate)
{
    struct event_pace *pace = bpf_map_lookup_elem(&event_paces, &index);
    uint32_t span = (uint32_t)(bpf_ktime_get_ns() >> PACE_SPAN_SHIFT);
    if (!pace)
        return 0;

    if (span != pace->span) {
        uint32_t fall = 2 * (span - pace->span - 1) + (pace->taken <= rate / 2);
        set_pace(pace, pace->shift > fall ? pace->shift - fall : 0);
        pace->span = span;
        pace->taken = 0;
    }

    uint64_t value = thin(&pace->phase, 1, pace->interval);
    if (!value)
        return 0;

    bool is_too_fast = ++pace->taken > rate && pace->shift < PACE_SHIFT_LIMIT;
    if (is_too_fast)
        pace->taken = rate / 2;
    set_pace(pace, pace->shift + is_too_fast);
    return value;
}

/* Call for every sample, or a target's would be scaled for the time of other tasks too. */
static __always_inline uint64_t scaled_period(struct bpf_perf_event_data *event, uint32_t index)
{
    struct counter_times *last = bpf_map_lookup_elem(&sampled_times, &index);
    struct bpf_perf_event_value reading;
    uint64_t period = event->sample_period;

    if (!last || bpf_perf_prog_read_value(event, &reading, sizeof(reading)))
        return period;
    return scale_period(last, (struct counter_times){reading.enabled, reading.running}, period);
}

/* Returns whether there is a sample to finish. */
static __always_inline bool begin_perf_sample(struct bpf_perf_event_data *event, uint32_t pid,
                                              uint32_t source, uint64_t value, uint64_t delay)
{
    struct capture_scratch *scratch =
        capture_begin(CAPTURE_EVENT, bpf_get_current_task_btf(), pid, source, value);
    if (!scratch)
        return false;

    struct sample_record *record = &scratch->record;
    if (source == SOURCE_WAIT) {
        record->wait.id = record->wait.begin = record->time - delay;
        record->wait.tid = record->task.tid;
        record->wait.state = WAIT_STOLEN;
    }
    if (!arch_is_user_mode(&event->regs))
        capture_kernel_stack(scratch, event);
    return true;
}

/* For when there is no switch hook. brief_turns.h has the reason. */
static __noinline void make_up_brief_turns(struct task_struct *task, uint32_t pid, uint64_t period)
{
    struct timed_turns first = {task->se.sum_exec_runtime, task->nvcsw};

    /* Its time on a CPU that is not sampled would seem to be missing. */
    if (settings.excludes_cpus)
        return;

    struct timed_turns *turns = bpf_map_lookup_elem(&timed_threads, KEY_OF(task));
    if (!turns) {
        bpf_map_update_elem(&timed_threads, KEY_OF(task), &first, BPF_NOEXIST);
        return;
    }

    uint64_t missing = timed_turns_count_sample(turns, first.run_time, first.sleeps, period);
    struct capture_scratch *scratch =
        missing ? capture_begin(CAPTURE_EVENT, task, pid, SOURCE_CPU, missing) : NULL;
    if (!scratch)
        return;

    scratch->record.flags |= SAMPLE_MADE_UP;
    send_sample(CAPTURE_EVENT);
}

DEFINE_TWIN(sample_cpu);

SEC("perf_event")
int sample_cpu(struct bpf_perf_event_data *event)
{
    HAND_TO_TWIN(sample_cpu, event);

    struct task_struct *task = bpf_get_current_task_btf();
    uint64_t delay = stolen_delay(event, task);
    uint64_t period = controls.cpu_period;
    uint32_t pid = target_pid(task);

    /* If it comes back to the cgroup, its time outside must not seem to be missing. */
    if (!pid && settings.target_kind == TARGET_CGROUP && !settings.takes_waits)
        bpf_map_delete_elem(&timed_threads, KEY_OF(task));
    if (!pid || (delay && !settings.takes_waits))
        return 0;

    /* A stolen sample counts too, since a turn's measured length includes stolen time. */
    struct thread_notes *notes = settings.takes_waits ? known_notes(task) : NULL;
    if (notes)
        turn_starts_count_sample(&notes->starts, bpf_ktime_get_ns() - delay, period);

    /* The kernel skips the samples that fall due behind a late one, and they were stolen too. */
    uint64_t value = period * (1 + delay / period);
    if (!begin_perf_sample(event, pid, delay ? SOURCE_WAIT : SOURCE_CPU, value, delay))
        return 0;

    take_user_stack(CAPTURE_EVENT);
    bool has_origin = openmp_process_count && plan_origin();
    capture_send(CAPTURE_EVENT);

    /* The first needs the sample still in the scratch space, and the others overwrite it. */
    if (settings.takes_waits && controls.watch_count)
        watch_sample(CAPTURE_EVENT);
    if (has_origin)
        send_origin();
    if (!settings.takes_waits)
        make_up_brief_turns(task, pid, period);
    return 0;
}

DEFINE_TWIN(sample_event);

SEC("perf_event")
int sample_event(struct bpf_perf_event_data *event)
{
    HAND_TO_TWIN(sample_event, event);

    uint32_t pid = target_pid(bpf_get_current_task_btf());
    uint32_t index = at_most(bpf_get_attach_cookie(event), EVENT_LIMIT - 1);
    uint32_t rate = settings.thinned_rates[index];
    uint64_t value = rate ? 0 : scaled_period(event, index);
    if (!pid)
        return 0;

    if (rate)
        value = thin_event(index, rate);
    if (value && begin_perf_sample(event, pid, SOURCE_FIRST_EVENT + index, value, 0))
        capture_finish(CAPTURE_EVENT);
    return 0;
}
