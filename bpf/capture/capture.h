/*
 * The capture routine, which takes the current task's stacks and sends them to the collector as a
 * sample. Every BPF program that samples uses it.
 */
#pragma once

#include "bpf/capture/breakpoints.h"
#include "bpf/capture/probe_scratch.h"
#include "bpf/capture/ring_reserve.h"
#include "bpf/capture/twins.h"
#include "bpf/capture/walk.h"
#include "bpf/openmp_abi.h"
#include "bpf/runtime/runtimes.h"
#include "bpf/targets.h"
#include "lib/base/hash/mix.h"

/* What each CPU may copy from stacks: a steady rate, and a burst on top of it. */
#define COPY_NANOSECONDS_PER_PAGE 250000ULL
#define COPY_BURST_PAGES 8192

/* How much to copy of a stack whose top is not known, such as a coroutine's. */
#define UNBOUNDED_STACK_PAGES 16
/* Enough to hold a page from the stack pointer on. */
#define FIBER_START_PAGES 3

struct capture_scratch {
    struct sample_record record;
    struct captured_thread thread;
    arch_registers registers;
    uint64_t kernel_frames[KERNEL_FRAME_LIMIT];
    struct walk_scratch walk;
    /* The time up to which this CPU's allowance for copying has been spent. */
    uint64_t copy_spent_until;
    /* For SAMPLE_LISTED_PAGES. */
    struct listed_pages listed;
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, CAPTURE_CONTEXT_COUNT);
    __type(key, uint32_t);
    __type(value, struct capture_scratch);
} scratch_space SEC(".maps");

/* The samples that did not fit in the ring, by process, until this map is full. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, LOST_PROCESS_LIMIT);
    __type(key, struct lost_process);
    __type(value, struct lost_amount);
} lost_by_process SEC(".maps");

static __always_inline void add_lost(struct lost_amount *amount, uint64_t value)
{
    __sync_fetch_and_add(&amount->value, value);
    __sync_fetch_and_add(&amount->count, 1);
}

static __noinline void count_lost(const struct sample_record *record, uint32_t source,
                                  uint64_t value, uint32_t refusal)
{
    struct lost_process process = {(uint32_t)(record->time >> LOST_SPAN_SHIFT), source, refusal,
                                   record->task.pid, record->task.user};
    struct lost_amount none = {.time = record->time};

    __builtin_memcpy(process.comm, record->task.comm, COMM_SIZE);
    bpf_map_update_elem(&lost_by_process, &process, &none, BPF_NOEXIST);

    struct lost_amount *amount = bpf_map_lookup_elem(&lost_by_process, &process);
    if (amount)
        add_lost(amount, value);
    add_lost(&counters.refused[at_most(refusal, RING_REFUSAL_COUNT - 1)]
                              [at_most(source, SOURCE_LIMIT - 1)],
             value);
}

/* During execve the saved registers may be the old program's while the memory is the new one's. */
static __always_inline bool read_user_registers(struct task_struct *task, arch_registers *registers)
{
    if ((task->flags & (PF_KTHREAD | PF_EXITING)) || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        return false;

    /* The kernel's workers within a process, such as io_uring's, have never run its code. */
    return !bpf_probe_read_kernel(registers, sizeof(*registers), (void *)bpf_task_pt_regs(task)) &&
           registers->ARCH_PC_MEMBER != 0;
}

/* The pages from `address` to the top of the stack, or a guess if its top is not known. */
static __always_inline uint64_t pages_to_top(struct task_struct *task, uint64_t thread_pointer,
                                             bool is_main, uint64_t address)
{
    /* Both glibc and musl keep a thread's control block directly above its stack. */
    uint64_t to_thread_block = thread_pointer - address;
    uint64_t to_first_frame = BPF_CORE_READ(task, mm, start_stack) - address;
    uint64_t distance = to_first_frame;

    if (!is_main && to_thread_block < distance)
        distance = to_thread_block;
    if (distance > 1024 * STACK_COPY_PAGES * ARCH_PAGE_SIZE)
        return UNBOUNDED_STACK_PAGES;

    uint64_t pages = distance / ARCH_PAGE_SIZE + 1;
    return pages < STACK_COPY_PAGES ? pages : STACK_COPY_PAGES;
}

static __always_inline uint64_t pages_above(struct task_struct *task, uint64_t address)
{
    return pages_to_top(task, arch_thread_pointer(task), task->pid == task->tgid, address);
}

static __always_inline uint64_t first_stack_page(const struct sample_record *record)
{
    return (record->state.registers[ARCH_SP] - ARCH_RED_ZONE) & ~(ARCH_PAGE_SIZE - 1);
}

/* The walk has come to a return address of 0, and the collector will see what lies above it. */
static __always_inline bool may_be_at_fiber_start(const struct sample_record *record)
{
    return record->state.pc == 0;
}

/* A thread's outermost frames may lie beyond a huge one, in which a runtime keeps a stack. */
static __always_inline uint64_t find_stack_top(uint64_t thread_pointer, uint64_t address)
{
    uint64_t end = (thread_pointer | (ARCH_PAGE_SIZE - 1)) + 1;

    return end > address + STACK_COPY_PAGES * ARCH_PAGE_SIZE
               ? end - STACK_TOP_PAGES * ARCH_PAGE_SIZE
               : 0;
}

/*
 * Decides how much of the stack goes with an unfinished walk: all of it, or none if over budget.
 * Inlined, it would add to the BPF stack under the walk, of which Linux 6.1 has none to spare.
 */
static __noinline void plan_stack_copy(struct capture_scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct sample_record *record = &scratch->record;
    const struct captured_thread *thread = &scratch->thread;
    uint64_t address = first_stack_page(record);
    uint64_t pages = may_be_at_fiber_start(record)
                         ? FIBER_START_PAGES
                         : pages_to_top(task, thread->pointer, thread->is_main, address);
    uint64_t spent_until =
        scratch->copy_spent_until > record->time ? scratch->copy_spent_until : record->time;

    /* Half of the ring is kept for samples that need no copy. */
    if (spent_until - record->time > COPY_BURST_PAGES * COPY_NANOSECONDS_PER_PAGE ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 2)
        return;

    record->stack_address = address;
    record->stack_page_count = pages;
    if (pages == STACK_COPY_PAGES && !thread->is_main)
        record->stack_top_address = find_stack_top(thread->pointer, address);
    scratch->copy_spent_until = spent_until + pages * COPY_NANOSECONDS_PER_PAGE;
}

/* A page that was never touched cannot be read, but those above it may still matter. */
static __always_inline void copy_pages(struct capture_scratch *scratch, struct bpf_dynptr *output,
                                       uint32_t offset)
{
    struct sample_record *record = &scratch->record;

    for (uint64_t page = 0; page < STACK_COPY_PAGES && page < record->stack_page_count; page++) {
        void *destination = bpf_dynptr_data(output, offset + page * ARCH_PAGE_SIZE, ARCH_PAGE_SIZE);
        uint64_t source = record->stack_address + page * ARCH_PAGE_SIZE;

        if (page >= STACK_COPY_PAGES - STACK_TOP_PAGES && record->stack_top_address)
            source = record->stack_top_address +
                     (page + STACK_TOP_PAGES - STACK_COPY_PAGES) * ARCH_PAGE_SIZE;
        if (record->flags & SAMPLE_LISTED_PAGES)
            source = scratch->listed.addresses[page % LISTED_PAGE_LIMIT];
        if (!destination)
            return;
        if (!bpf_probe_read_user(destination, ARCH_PAGE_SIZE, (void *)source))
            record->readable_pages |= 1ULL << page;
    }
}

/*
 * The collector comes round by itself at least once a second. It is woken only when it has to act
 * while the process still lives, or when the ring is filling.
 */
static __always_inline uint64_t wakeup_flag(const struct sample_record *record)
{
    if ((unwind_can_resume(record->status) && !may_be_at_fiber_start(record)) ||
        ((record->flags & SAMPLE_HAS_NEW_CODE) && may_report_new_code(record)) ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 4)
        return BPF_RB_FORCE_WAKEUP;
    return BPF_RB_NO_WAKEUP;
}

/* Global, so that the verifier checks it once rather than for each way of reaching it. */
__noinline int send_sample(uint32_t context)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    struct runtime_space *space = bpf_map_lookup_elem(&runtime_space, &context);
    if (!scratch || !space)
        return 0;

    struct sample_record *record = &scratch->record;
    uint64_t kernel_size = record->kernel_frame_count * sizeof(uint64_t);
    uint64_t user_size = record->user_frame_count * sizeof(struct unwind_frame);
    uint64_t chains_size = record->chain_count * sizeof(struct runtime_chain);
    uint64_t runtime_size = count_space_frames(record) * sizeof(struct runtime_frame);
    uint32_t chains_offset = sizeof(*record) + kernel_size + user_size;
    uint32_t probe_offset = chains_offset + chains_size + runtime_size;
    uint32_t stack_offset = probe_offset + record->probe_size;
    uint32_t size = stack_offset + record->stack_page_count * ARCH_PAGE_SIZE;
    struct bpf_dynptr output;
    enum ring_refusal refusal;

    if (!ring_reserve(&ring, settings.ring_size, size, &output, &refusal)) {
        if (record->value || record->probe_size)
            count_lost(record, record->source, record->value, refusal);
        if (record->wait.wakeup_value || record->wait.held_value)
            count_lost(record, SOURCE_WAKER, record->wait.wakeup_value + record->wait.held_value,
                       refusal);
        if (record->resuming_time)
            count_lost(record, SOURCE_CPU, record->resuming_time, refusal);
        return 0;
    }

    bpf_dynptr_write(&output, sizeof(*record), scratch->kernel_frames,
                     at_most(kernel_size, sizeof(scratch->kernel_frames)), 0);
    bpf_dynptr_write(&output, sizeof(*record) + kernel_size, scratch->walk.frames,
                     at_most(user_size, sizeof(scratch->walk.frames)), 0);
    if (chains_size + runtime_size > 0) {
        bpf_dynptr_write(&output, chains_offset, space->chains,
                         at_most(chains_size, sizeof(space->chains)), 0);
        bpf_dynptr_write(&output, chains_offset + chains_size, space->frames,
                         at_most(runtime_size, sizeof(space->frames)), 0);
    }

    struct probe_scratch *probe = settings.probe_context_count ? probe_scratch(context) : NULL;
    if (probe)
        bpf_dynptr_write(&output, probe_offset, &probe->hit, probe_hit_size(probe), 0);

    copy_pages(scratch, &output, stack_offset);
    bpf_dynptr_write(&output, 0, record, sizeof(*record), 0);
    bpf_ringbuf_submit_dynptr(&output, wakeup_flag(record));
    return 0;
}

/* Not inlined, for the same reason as plan_stack_copy. */
static __noinline bool take_registers(struct capture_scratch *scratch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct sample_record *record = &scratch->record;

    if (!scratch->thread.is_other && !read_user_registers(task, &scratch->registers))
        return false;

    record->flags |= SAMPLE_HAS_USER_STACK;
    if (arch_is_32_bit(&scratch->registers))
        record->flags |= SAMPLE_32_BIT;
    if (settings.has_breakpoints && !scratch->thread.is_other)
        undo_breakpoint(task, &scratch->registers, record->flags & SAMPLE_IN_KERNEL);
    return true;
}

/* Global, as send_sample is. Returns whether the thread has a user stack. */
__noinline int take_user_stack(uint32_t context)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    if (!scratch || !take_registers(scratch))
        return 0;

    struct sample_record *record = &scratch->record;
    walk_user_stack(record, &scratch->walk, &scratch->registers, context);
    if (unwind_can_resume(record->status) && !(record->flags & SAMPLE_32_BIT))
        plan_stack_copy(scratch);
    return 1;
}

static __always_inline uint64_t lineage_of(struct task_struct *task)
{
    struct mm_struct *memory = task->mm;
    uint64_t lineage = 0;

    lineage = hash_mix(lineage, memory->start_stack);
    lineage = hash_mix(lineage, memory->start_code);
    lineage = hash_mix(lineage, memory->start_brk);
    return lineage;
}

/* Global for the same reason. Returns whether the process has a runtime. */
__noinline int find_runtimes(uint32_t context)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    if (!scratch || !(scratch->record.flags & SAMPLE_HAS_USER_STACK))
        return 0;

    scratch->record.lineage = lineage_of(bpf_get_current_task_btf());
    return list_runtimes(&scratch->record, context);
}

/* Global for the same reason. Returns whether the process has another runtime. */
__noinline int take_runtime_stack(uint32_t context, uint64_t index)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    if (!scratch)
        return 0;

    struct runtime_thread thread = {
        .captured = &scratch->thread,
        .stack_pointer = scratch->registers.ARCH_SP_MEMBER,
        .pc = scratch->registers.ARCH_PC_MEMBER,
        .record = &scratch->record,
        .native = scratch->walk.frames,
        .position_register = scratch->walk.position_register,
        .context = context,
        .first = count_space_frames(&scratch->record),
    };
    return walk_runtime(&scratch->record, &thread, index);
}

/* Starts a sample of a task that stands for `value`. With a pid of 0, it tells nothing of the task.
 */
static __noinline struct capture_scratch *capture_begin(uint32_t context, struct task_struct *task,
                                                        uint32_t pid, uint32_t source,
                                                        uint64_t value)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    if (!scratch)
        return NULL;

    struct sample_record *record = &scratch->record;
    __builtin_memset(record, 0, sizeof(*record));
    record->time = bpf_ktime_get_ns();
    record->source = source;
    record->cpu = bpf_get_smp_processor_id();
    record->value = value;
    record->status = UNWIND_WHOLE;
    scratch->thread = (struct captured_thread){(uint64_t)task, task->start_time,
                                               arch_thread_pointer(task), task->pid == task->tgid};
    if (pid)
        record->flags = identify(&record->task, task, pid);
    return scratch;
}

static __always_inline void count_kernel_frames(struct sample_record *record, long size)
{
    record->flags |= SAMPLE_IN_KERNEL;
    record->kernel_frame_count = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
}

static __always_inline void capture_kernel_stack(struct capture_scratch *scratch,
                                                 void *program_context)
{
    count_kernel_frames(&scratch->record, bpf_get_stack(program_context, scratch->kernel_frames,
                                                        sizeof(scratch->kernel_frames), 0));
}

/* For a task that is switched out. It has neither our frames nor the scheduler's own. */
static __always_inline void capture_sleeping_stack(struct capture_scratch *scratch,
                                                   struct task_struct *task)
{
    count_kernel_frames(&scratch->record, bpf_get_task_stack(task, scratch->kernel_frames,
                                                             sizeof(scratch->kernel_frames), 0));
}

/*
 * The kernel finds its way past a return probe only in a task that is asleep or is the current one,
 * and at its switch-in a task is neither.
 */
static __always_inline void capture_retake_kernel_stack(uint32_t context, void *program_context)
{
    struct capture_scratch *scratch = bpf_map_lookup_elem(&scratch_space, &context);
    if (!scratch)
        return;

    if (scratch->record.kernel_frame_count == 0)
        scratch->kernel_frames[0] = 0;
    scratch->record.flags |= SAMPLE_RETAKEN;
    count_kernel_frames(&scratch->record,
                        bpf_get_stack(program_context, scratch->kernel_frames + 1,
                                      sizeof(scratch->kernel_frames) - sizeof(uint64_t), 0));
    scratch->record.kernel_frame_count++;
}

/* Adds the runtimes' frames to a sample that has its native ones, and sends it. */
static __always_inline void capture_send(uint32_t context)
{
    bool has_runtime = find_runtimes(context);
    for (uint64_t i = 0; has_runtime && i < RUNTIME_ATTACHMENT_LIMIT; i++)
        has_runtime = take_runtime_stack(context, i);
    send_sample(context);
}

/* Adds the current task's user stacks to the sample that was begun, and sends it. */
static __always_inline void capture_finish(uint32_t context)
{
    take_user_stack(context);
    capture_send(context);
}
