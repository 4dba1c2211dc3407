/*
 * The task iterator that accounts for waits that have not ended yet. The collector runs it twice.
 * The first run lists the new waits, and the collector then reads their user stacks from outside
 * the process. The second run claims their time, so that nothing else counts it. A claimed wait has
 * lasted through both runs, so its stack did not change while it was being read.
 */
#pragma once

#include "bpf/capture/capture.h"
#include "bpf/sched/signs.h"
#include "bpf/sched/thread_events.h"

static __always_inline void describe_user_stack(struct capture_scratch *scratch,
                                                struct task_struct *task)
{
    struct sample_record *record = &scratch->record;
    if (!read_user_registers(task, &scratch->registers))
        return;

    start_walk(record, &scratch->registers);
    record->flags |=
        SAMPLE_HAS_USER_STACK | (arch_is_32_bit(&scratch->registers) ? SAMPLE_32_BIT : 0);
    record->lineage = lineage_of(task);
    record->thread_pointer = arch_thread_pointer(task);
    record->stack_address = first_stack_page(record);
    record->stack_page_count = pages_above(task, record->stack_address);
}

static __always_inline void list_wait(struct seq_file *output, struct task_struct *task,
                                      const struct wait_span *span, uint32_t pid)
{
    struct capture_scratch *scratch = capture_begin(CAPTURE_ITERATOR, task, pid, SOURCE_WAIT, 0);
    if (!scratch)
        return;

    struct sample_record *record = &scratch->record;
    record->wait = *span;
    if (has_never_run(task)) {
        record->flags |= SAMPLE_NEW_THREAD;
    } else {
        capture_sleeping_stack(scratch, task);
        describe_user_stack(scratch, task);
    }

    bpf_seq_write(output, record, sizeof(*record));
    bpf_seq_write(
        output, scratch->kernel_frames,
        at_most(record->kernel_frame_count * sizeof(uint64_t), sizeof(scratch->kernel_frames)));
}

static __always_inline void claim_wait(struct seq_file *output, struct task_struct *task,
                                       struct thread_notes *notes, const struct wait_span *span)
{
    struct wait_claim claim = {*span, notes->pid, user_of(task)};
    uint64_t until = controls.claim_until;

    /* One that is too young to have a part to claim is still reported, to show that it goes on. */
    if (span->begin < until &&
        __sync_val_compare_and_swap(&notes->since, span->begin, until) != span->begin)
        return;

    check_for_readiness(&claim.span, task, notes);

    /* It has been woken but has no CPU yet. When that happened is not known until it runs. */
    if (task->__state == TASK_RUNNING)
        notes->state = WAIT_RUNNABLE;
    bpf_probe_read_kernel_str(claim.comm, COMM_SIZE, task->group_leader->comm);
    bpf_seq_write(output, &claim, sizeof(claim));
}

/* The member's width differs between kernels. */
static __always_inline bool is_on_cpu(struct task_struct *task)
{
    return BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu) != 0;
}

static __always_inline bool has_stepper(uint32_t pid)
{
    const struct walk_table *table = bpf_map_lookup_elem(&walk_tables, &pid);

    return table && table->stepper_mark;
}

SEC("iter/task")
int visit_waiting(struct bpf_iter__task *visit)
{
    struct task_struct *task = visit->task;
    struct thread_notes *notes = task && !task->exit_state ? find_notes(task) : NULL;
    if (!notes)
        return 0;

    /* This is what names a thread that is never switched. */
    if (settings.takes_timeline)
        timeline_name(task, notes, bpf_ktime_get_ns());
    if (is_on_cpu(task))
        return 0;
    if (notes->since == SINCE_UNKNOWN)
        adopt(notes, task, task->__state == TASK_RUNNING);

    struct wait_span span = {.begin = *(volatile uint64_t *)&notes->since};
    __asm__ volatile("" ::: "memory");
    span.id = notes->began;
    span.state = notes->state;
    span.tid = visible_id(task);
    span.signs = notes->signs;
    if (span.begin <= SINCE_RUNNING)
        return 0;
    if (task->__state == TASK_RUNNING)
        signs_add_present_rival(&span, task, notes);

    /* A thread that has moved to another cgroup needs new labels. */
    uint64_t listing = span.id ^ cgroup_token(task);
    if (controls.claim_until) {
        if (notes->listed == listing)
            claim_wait(visit->meta->seq, task, notes, &span);
    } else if (notes->listed != listing &&
               bpf_ktime_get_ns() >= span.id + controls.listing_threshold &&
               (!controls.lists_only_stepped || has_stepper(notes->pid))) {
        notes->listed = listing;
        signs_add_call(&span, task, notes);
        if (span.signs >= SIGN_WATCHED)
            check_for_collection(&span, task, notes->pid, false);
        list_wait(visit->meta->seq, task, &span, notes->pid);
    }
    return 0;
}
