/*
 * The BPF programs for the user's probes. Each program looks up its site (lib/probe/site.h), which
 * says when to fire and what to read.
 */
#pragma once

#include "bpf/capture/twins.h"
#include "bpf/probes/calls.h"
#include "bpf/timeline/timeline.h"

/* The site of each program that can be given no cookie. */
uint32_t direct_sites[DIRECT_KIND_COUNT][DIRECT_PROGRAM_LIMIT];

/* Probes that take no stack have no use for a twin, and their maps for one are not created. */
#define HAND_PROBE_TO_TWIN(program, context) \
    do { \
        if (settings.probes_take_stacks) \
            HAND_TO_TWIN(program, context); \
    } while (0)

/* Our own processes are left out, or each hit that they handled would cause more. */
static __noinline uint32_t probed_pid(uint32_t site_index)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t pid = current_target_pid();
    const struct probe_site *site = pid ? bpf_map_lookup_elem(&probe_sites, &site_index) : NULL;

    if (!site || (site->pid && site->pid != pid) || pid == settings.collector_pid ||
        pid == settings.front_end_pid ||
        visible_id(task->real_parent->group_leader) == settings.collector_pid)
        return 0;
    return pid;
}

/* The verifier lets a global function take the context only as a number. */
static __always_inline uint64_t address_of(void *program_context)
{
    uint64_t address = 0;

    bpf_probe_read_kernel(&address, sizeof(address), &program_context);
    return address;
}

static __noinline void start_hit(struct probe_hit *hit, uint64_t words,
                                 const struct probe_site *site, uint32_t pid)
{
    struct call call = {0};

    if (site->shows_depth || site->shows_goroutine)
        find_call(words, site, &call);

    hit->type = RECORD_PROBE;
    hit->size = 0;
    hit->event = (struct trace_event){
        .time = bpf_ktime_get_ns(),
        .duration = site->shows_depth ? call.depth : 0,
        .value = site->takes_stack ? read_weight(words, site) : 0,
        .link = site->shows_goroutine ? call.goroutine : 0,
        .pid = pid,
        .tid = visible_id(bpf_get_current_task_btf()),
        .cpu = (uint16_t)bpf_get_smp_processor_id(),
    };
}

static __always_inline void send_hit(struct probe_hit *hit, uint64_t size)
{
    if (bpf_ringbuf_output(&ring, hit, size, timeline_wakeup_flag(hit->event.time)))
        timeline_count_lost(hit->event.time);
}

/* Global, so that the verifier checks it once. */
__noinline int report_crowding(uint64_t words, uint32_t site_index, uint32_t pid)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    struct probe_hit hit = {.site = site_index};
    if (!site)
        return 0;

    start_hit(&hit, words, site, pid);
    hit.type = RECORD_CROWDED_PROBE;
    bpf_get_current_comm(hit.comm, sizeof(hit.comm));
    if (!bpf_ringbuf_output(&ring, &hit, sizeof(hit), BPF_RB_NO_WAKEUP))
        return 0;

    if (site->takes_stack)
        add_lost(&counters.refused[RING_FULL]
                                  [at_most(SOURCE_FIRST_PROBE + site->probe, SOURCE_LIMIT - 1)],
                 hit.event.value);
    else
        timeline_count_lost(hit.event.time);
    return 0;
}

/* Global for the same reason. Returns the context of a sample that it has begun, or 0. */
__noinline int begin_probe(uint64_t words, uint32_t site_index, uint32_t pid, uint32_t context)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    struct probe_scratch *scratch = probe_scratch(context);
    if (!site || !scratch)
        return 0;

    scratch->hit.site = site_index;
    start_hit(&scratch->hit, words, site, pid);
    for (uint32_t i = 0; i < PROBE_ARGUMENT_LIMIT && i < site->argument_count; i++)
        read_argument(words, context, i);

    struct capture_scratch *capture =
        site->takes_stack
            ? capture_begin(context, bpf_get_current_task_btf(), pid,
                            SOURCE_FIRST_PROBE + site->probe, scratch->hit.event.value)
            : NULL;
    if (capture) {
        capture->record.time = scratch->hit.event.time;
        capture->record.probe_size = probe_hit_size(scratch);
        return (int)context;
    }

    send_hit(&scratch->hit, probe_hit_size(scratch));
    release_probe_context(scratch);
    return 0;
}

/* Global for the same reason, and returns the same. */
__noinline int claim_and_begin_probe(uint64_t words, uint32_t site_index, uint32_t pid)
{
    uint32_t context = claim_probe_context();

    if (context)
        return begin_probe(words, site_index, pid, context);
    report_crowding(words, site_index, pid);
    return 0;
}

static __always_inline void finish_probe(uint32_t context)
{
    capture_finish(context);

    struct probe_scratch *scratch = probe_scratch(context);
    if (scratch)
        release_probe_context(scratch);
}

static __always_inline void fire_in_kernel(void *program_context, uint32_t site_index)
{
    uint32_t pid = probed_pid(site_index);
    uint32_t context =
        pid ? claim_and_begin_probe(address_of(program_context), site_index, pid) : 0;
    struct capture_scratch *capture = bpf_map_lookup_elem(&scratch_space, &context);
    if (!context || !capture)
        return;

    capture_kernel_stack(capture, program_context);
    finish_probe(context);
}

/* Returns whether the site has a partner. */
static __always_inline bool touch_arguments(uint64_t words, uint32_t site_index)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    uint32_t pid = probed_pid(site_index);
    if (!site || !pid || !follow_call(words, site_index, pid, true))
        return site && site->has_partner;

    for (uint32_t i = 0; i < PROBE_ARGUMENT_LIMIT && i < site->argument_count; i++)
        touch_argument(words, site_index, i);
    return site->has_partner;
}

/*
 * Runs just before probe_user, at sites that read memory. It is a separate program because Linux
 * 6.1 lets one that may sleep make no tail call, and so have no twin.
 */
SEC("uprobe.s")
int probe_touch(arch_registers *registers)
{
    uint32_t site_index = bpf_get_attach_cookie(registers);
    uint64_t words = address_of(registers);

    if (touch_arguments(words, site_index))
        touch_arguments(words, site_index + 1);
    return 0;
}

/* Returns the same. */
static __always_inline bool fire_in_user_code(uint64_t words, uint32_t site_index)
{
    const struct probe_site *site = bpf_map_lookup_elem(&probe_sites, &site_index);
    uint32_t pid = probed_pid(site_index);
    if (!site || !pid || !follow_call(words, site_index, pid, false))
        return site && site->has_partner;

    uint32_t context = claim_and_begin_probe(words, site_index, pid);
    if (context)
        finish_probe(context);
    return site->has_partner;
}

DEFINE_TWIN(probe_user);

SEC("uprobe")
int probe_user(arch_registers *registers)
{
    HAND_PROBE_TO_TWIN(probe_user, registers);

    uint32_t site_index = bpf_get_attach_cookie(registers);
    uint64_t words = address_of(registers);

    if (fire_in_user_code(words, site_index))
        fire_in_user_code(words, site_index + 1);
    return 0;
}

/* A new thread in one of the first processes is safe, since its older threads keep the probes. */
SEC("tp_btf/sched_process_fork")
int BPF_PROG(watch_generations, struct task_struct *parent, struct task_struct *child)
{
    uint64_t type = RECORD_SECOND_GENERATION;
    uint64_t until = controls.first_generation_until;

    if (!until || parent->start_time < until || child->group_leader->start_time < until ||
        !target_pid(parent))
        return 0;

    controls.first_generation_until = 0;
    bpf_ringbuf_output(&ring, &type, sizeof(type), BPF_RB_FORCE_WAKEUP);
    return 0;
}

DEFINE_TWIN(probe_kernel);

SEC("kprobe")
int probe_kernel(arch_registers *registers)
{
    HAND_PROBE_TO_TWIN(probe_kernel, registers);
    fire_in_kernel(registers, bpf_get_attach_cookie(registers));
    return 0;
}

DEFINE_TWIN(probe_tracepoint);

/* A tracepoint is shared, and a result of 0 would hide it from whoever else is watching. */
SEC("tracepoint")
int probe_tracepoint(void *record)
{
    HAND_PROBE_TO_TWIN(probe_tracepoint, record);
    fire_in_kernel(record, bpf_get_attach_cookie(record));
    return 1;
}

#define DIRECT_PROGRAM(section, name, kind, number) \
    DEFINE_TWIN(name##_##number); \
    SEC(section) int name##_##number(void *arguments) \
    { \
        HAND_PROBE_TO_TWIN(name##_##number, arguments); \
        fire_in_kernel(arguments, direct_sites[kind][number]); \
        return 0; \
    }

#define DIRECT_PROGRAMS(number) \
    DIRECT_PROGRAM("raw_tp", probe_raw, DIRECT_RAW_TRACEPOINT, number) \
    DIRECT_PROGRAM("fentry", probe_entry, DIRECT_BPF_ENTRY, number) \
    DIRECT_PROGRAM("fexit", probe_exit, DIRECT_BPF_RETURN, number)

DIRECT_PROGRAMS(0)
DIRECT_PROGRAMS(1)
DIRECT_PROGRAMS(2)
DIRECT_PROGRAMS(3)
DIRECT_PROGRAMS(4)
DIRECT_PROGRAMS(5)
DIRECT_PROGRAMS(6)
DIRECT_PROGRAMS(7)
