/*
 * Follows an OpenMP worker's CPU sample with its origin: the stacks of its leader at that moment.
 *
 * A region cannot end while one of its workers is interrupted. So the leader's frames outside the
 * region, and its interpreter's frames, hold still while they are read from the worker's CPU. A
 * leader that is off its CPU has its registers saved, and is unwound as usual. For one that is
 * running, the pages with its return addresses are sent, and the collector finds the frames. If the
 * region has no argument that points to them, the whole stack is sent.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/sampling/openmp_argument.h"

/* A running leader may have called an interpreter again, this far below its listed pages. */
#define REGION_STACK_REACH (256U << 10)

/* Of a main thread's stack mapping, which begins as 128 KiB and the environment. */
#define PROBED_PAGE_LIMIT 64

struct mm_struct___openmp {
    unsigned long stack_vm;
} __attribute__((preserve_access_index));

/* The collector sets it. It spares a host without OpenMP even the lookup. */
uint32_t openmp_process_count;

/* By openmp_leader_key. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, OPENMP_LEADER_LIMIT);
    __type(key, uint64_t);
    __type(value, struct listed_pages);
} openmp_leaders SEC(".maps");

static __always_inline struct capture_scratch *find_event_scratch(void)
{
    uint32_t context = CAPTURE_EVENT;

    return bpf_map_lookup_elem(&scratch_space, &context);
}

static __always_inline uint64_t classify_frame(const struct capture_scratch *scratch,
                                               uint64_t index)
{
    return classify_openmp_code(scratch->walk.frames[index & (UNWIND_FRAME_LIMIT - 1)].address);
}

static long seek_work(uint32_t index, struct capture_scratch **scratch)
{
    return classify_frame(*scratch, index) == OPENMP_CODE_OTHER;
}

/* False if the frames show that the thread is no worker, or that it is only waiting for work. */
static __always_inline bool may_be_working(struct capture_scratch *scratch)
{
    uint32_t count = scratch->record.user_frame_count;

    if (scratch->record.status != UNWIND_WHOLE)
        return true;
    if (count <= THREAD_START_FRAMES ||
        !openmp_is_runtime(classify_frame(scratch, count - THREAD_START_FRAMES - 1)))
        return false;
    return bpf_loop(count, seek_work, &scratch, 0) < count;
}

static __always_inline uint64_t leader_key_of(const struct sample_record *record)
{
    return openmp_leader_key(record->task.pid, record->task.tid);
}

static __always_inline void note_region(struct sample_record *record, uint64_t argument)
{
    struct openmp_scratch *openmp = find_openmp_scratch();

    record->region_argument = argument;
    record->region_function = openmp && argument ? openmp->search.function : 0;
}

/* Call once the user stack has been taken. Returns whether an origin is to follow the sample. */
__noinline int plan_origin(void)
{
    struct capture_scratch *scratch = find_event_scratch();
    struct openmp_scratch *openmp = find_openmp_scratch();
    if (!scratch || !openmp)
        return 0;

    struct sample_record *record = &scratch->record;
    const struct openmp_process *process =
        bpf_map_lookup_elem(&openmp_processes, &record->task.pid);
    if (!process || process->stamp.start_time != record->task.stamp.start_time ||
        process->stamp.exec_count != record->task.stamp.exec_count ||
        record->source != SOURCE_CPU ||
        (record->flags & (SAMPLE_HAS_USER_STACK | SAMPLE_32_BIT)) != SAMPLE_HAS_USER_STACK)
        return 0;

    bpf_probe_read_kernel(&openmp->process, sizeof(*process), process);
    note_region(record, read_own_region_argument(leader_key_of(record)));

    /* Origins get less of the ring than the copies without which a stack would be cut short. */
    if (scratch->thread.is_main ||
        bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) > settings.ring_size / 8 * 3)
        return 0;

    if (!may_be_working(scratch) || !find_leader())
        return 0;

    record->flags |= SAMPLE_HAS_ORIGIN;
    return 1;
}

/* 0 while it is on a CPU. */
static __noinline uint64_t count_switches_if_out(struct task_struct *task)
{
    if (BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu))
        return 0;
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

/* Every task has its saved registers at the same place in its kernel stack. */
static __always_inline bool read_saved_registers(uint64_t task, arch_registers *registers)
{
    struct task_struct *own = bpf_get_current_task_btf();
    uint64_t place = (uint64_t)bpf_task_pt_regs(own);

    /* The verifier allows no arithmetic on the pointer until it has forgotten its type. */
    bpf_probe_read_kernel(&place, sizeof(place), &place);
    place += (uint64_t)BPF_CORE_READ((struct task_struct___openmp *)task, stack) -
             (uint64_t)BPF_CORE_READ((struct task_struct___openmp *)own, stack);
    return !bpf_probe_read_kernel(registers, sizeof(*registers), (void *)place);
}

/* Turns the sample that was just sent into its leader's. Returns whether that can be unwound. */
__noinline int begin_origin(void)
{
    struct task_struct *own = bpf_get_current_task_btf();
    struct capture_scratch *scratch = find_event_scratch();
    struct openmp_scratch *openmp = find_openmp_scratch();
    if (!scratch || !openmp)
        return 0;

    struct sample_record *record = &scratch->record;
    const struct found_thread *found = &openmp->search.found;
    struct task_struct *leader = (struct task_struct *)found->task;
    uint64_t time = record->time;

    capture_begin(CAPTURE_EVENT, own, record->task.pid, SOURCE_CPU, 0);
    record->time = time;
    record->flags = SAMPLE_ORIGIN | SAMPLE_HAS_USER_STACK;
    record->task.tid = number_at_level(BPF_CORE_READ(leader, thread_pid), namespace_depth - 1);
    scratch->thread = (struct captured_thread){
        .task = found->task,
        .start_time = BPF_CORE_READ(leader, start_time),
        .pointer = found->pointer,
        .is_main = record->task.tid == record->task.pid,
        .is_other = true,
    };

    openmp->switches = count_switches_if_out(leader);
    if (!openmp->switches || !read_saved_registers(found->task, &scratch->registers))
        return 0;

    uint64_t bottom = find_stack_bottom(scratch->registers.ARCH_SP_MEMBER);
    note_region(record, find_region_argument(leader_key_of(record), bottom));
    return 1;
}

/* Whether the leader has stayed off its CPU since its registers were read. */
__noinline int is_origin_steady(void)
{
    struct openmp_scratch *openmp = find_openmp_scratch();

    return openmp && count_switches_if_out((struct task_struct *)openmp->search.found.task) ==
                         openmp->switches;
}

/* A page that has never been touched cannot be read. */
static long seek_touched_page(uint32_t index, struct listed_pages **pages)
{
    char byte;

    if (!bpf_probe_read_user(&byte, sizeof(byte), (void *)(*pages)->lowest))
        return 1;
    (*pages)->lowest += ARCH_PAGE_SIZE;
    return 0;
}

/* Lists the main stack from this page up. Returns false if that is too many pages. */
__noinline int list_main_stack(uint64_t lowest)
{
    uint64_t top = bpf_get_current_task_btf()->mm->start_stack;
    struct capture_scratch *scratch = find_event_scratch();
    if (!scratch || top - lowest >= LISTED_PAGE_LIMIT * ARCH_PAGE_SIZE)
        return 0;

    scratch->listed.version = 0;
    scratch->listed.lowest = lowest;
    scratch->listed.count = (top - lowest) / ARCH_PAGE_SIZE + 1;
    for (uint64_t i = 0; i < LISTED_PAGE_LIMIT; i++)
        scratch->listed.addresses[i] = lowest + i * ARCH_PAGE_SIZE;
    return 1;
}

/*
 * Replaces the listed pages with all that the leader has ever touched. Returns false if those are
 * too many, or not on the main stack: any other has megabytes of pages to try.
 */
__noinline int list_whole_stack(void)
{
    struct mm_struct *memory = bpf_get_current_task_btf()->mm;
    uint64_t size = BPF_CORE_READ((struct mm_struct___openmp *)memory, stack_vm);
    uint64_t end = (memory->start_stack | (ARCH_PAGE_SIZE - 1)) + 1;
    struct capture_scratch *scratch = find_event_scratch();
    if (!scratch || size > PROBED_PAGE_LIMIT ||
        end - scratch->listed.lowest > size * ARCH_PAGE_SIZE)
        return 0;

    struct listed_pages *pages = &scratch->listed;
    pages->lowest = end - size * ARCH_PAGE_SIZE;
    bpf_loop(size, seek_touched_page, &pages, 0);
    return list_main_stack(scratch->listed.lowest);
}

/* Reads the region's argument, and chooses the pages to copy. Returns false if none will do. */
static __always_inline bool choose_pages(struct capture_scratch *scratch, uint64_t *bottom)
{
    struct sample_record *record = &scratch->record;
    uint64_t key = leader_key_of(record);
    const struct listed_pages *pages = bpf_map_lookup_elem(&openmp_leaders, &key);

    if (pages && !bpf_probe_read_kernel(&scratch->listed, sizeof(*pages), pages)) {
        *bottom = find_stack_bottom(scratch->listed.lowest);
        note_region(record, find_region_argument(key, *bottom));
        return record->region_argument || list_whole_stack();
    }
    if (!scratch->thread.is_main)
        return false;

    /* The collector has yet to unwind this leader, and the copy can wait until it has. */
    *bottom = find_stack_bottom(bpf_get_current_task_btf()->mm->start_stack);
    note_region(record, find_region_argument(key, *bottom));
    return list_main_stack((record->region_argument & ~(ARCH_PAGE_SIZE - 1)) - ARCH_PAGE_SIZE);
}

/* Has the origin carry its leader's pages, in place of any frames. */
__noinline int list_origin_pages(void)
{
    struct capture_scratch *scratch = find_event_scratch();
    uint64_t bottom = 0;
    if (!scratch || !choose_pages(scratch, &bottom))
        return 0;

    struct sample_record *record = &scratch->record;
    uint64_t reach = scratch->listed.lowest - REGION_STACK_REACH;

    record->flags = SAMPLE_ORIGIN | SAMPLE_HAS_USER_STACK | SAMPLE_LISTED_PAGES;
    record->status = UNWIND_WHOLE;
    record->user_frame_count = 0;
    record->stepped_frame_count = 0;
    record->stack_address = scratch->listed.lowest;
    record->stack_top_address = scratch->listed.version;
    record->stack_page_count = at_most(scratch->listed.count, LISTED_PAGE_LIMIT);

    scratch->walk.position_register = 0;
    scratch->registers.ARCH_PC_MEMBER = 0;
    scratch->registers.ARCH_SP_MEMBER = reach > bottom ? reach : bottom;
    return 1;
}

/* Call once the sample for which an origin was planned has been sent. */
static __always_inline void send_origin(void)
{
    if ((begin_origin() && take_user_stack(CAPTURE_EVENT) && is_origin_steady()) ||
        list_origin_pages())
        capture_send(CAPTURE_EVENT);
}
