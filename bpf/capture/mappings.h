/*
 * Watches processes map and move code. perf has no record for mremap, and tracing system calls
 * would slow down every system call on the host. So this program traces writes to the tree that
 * holds a process's mappings. Only calls that change mappings write to that tree.
 */
#pragma once

#include "bpf/capture/walk.h"

#define VM_EXEC 0x4
#define PROT_EXEC 0x4
#define MAP_FIXED 0x10

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, MOVE_RING_SIZE);
} moves SEC(".maps");

/* Anonymous code over anonymous code changes nothing in a table. */
static __always_inline bool contradicts(const struct walk_table *table,
                                        const struct move_record *mapped)
{
    for (uint32_t i = 0; i < WALK_MAPPING_LIMIT && i < table->count; i++) {
        const struct walk_mapping *entry = &table->mappings[i];

        if (entry->begin < mapped->end && mapped->begin < entry->end &&
            !(entry->is_anonymous && mapped->is_anonymous))
            return true;
    }
    return false;
}

/* The process's memory is locked, so this never runs twice at once for one process. */
static __always_inline void note_change(struct task_struct *task, const struct move_record *mapped)
{
    const struct walk_table *table = bpf_map_lookup_elem(&walk_tables, &mapped->pid);
    bool is_contradicted = table && contradicts(table, mapped);

    /* Any other change is noted, since the collector may be about to publish a table that it
     * contradicts. A JIT compiler makes too many for that. */
    if (mapped->is_anonymous && !is_contradicted)
        return;

    int process = task->tgid;
    struct code_change *change = bpf_map_lookup_elem(&code_changes, &process);
    if (!change) {
        bpf_map_update_elem(&code_changes, &process, &(struct code_change){0}, BPF_NOEXIST);
        change = bpf_map_lookup_elem(&code_changes, &process);
    }
    if (!change)
        return;

    change->checked_generation =
        table && !is_contradicted && table_allows_for(table, change) ? table->generation : 0;
    change->time = mapped->time;
}

/* Data that is mapped over a file's code may become code by mprotect, which need not write here. */
static __always_inline void note_covering(struct task_struct *task, uint64_t begin, uint64_t size)
{
    struct move_record mapped = {
        .pid = target_pid(task),
        .is_anonymous = true,
        .begin = begin,
        .end = begin + size,
        .time = bpf_ktime_get_ns(),
    };

    if (mapped.pid)
        note_change(task, &mapped);
}

/* As with perf's records, a process that is no target is reported, since it may become one. */
static __always_inline void report_move(struct vm_area_struct *area, uint64_t source,
                                        struct move_record *moved)
{
    struct inode *inode = BPF_CORE_READ(area, vm_file, f_inode);
    bool is_filling = bpf_ringbuf_query(&moves, BPF_RB_AVAIL_DATA) > MOVE_RING_SIZE / 4;

    moved->source = source;
    moved->page_offset = BPF_CORE_READ(area, vm_pgoff);
    moved->device = BPF_CORE_READ(inode, i_sb, s_dev);
    moved->inode = BPF_CORE_READ(inode, i_ino);
    bpf_ringbuf_output(&moves, moved, sizeof(*moved),
                       is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline bool maps_code(const arch_registers *mmap_call)
{
    return arch_system_call_argument(mmap_call, 2) & PROT_EXEC;
}

static __always_inline bool maps_over(const arch_registers *mmap_call)
{
    return arch_system_call_argument(mmap_call, 3) & MAP_FIXED;
}

/* One call writes its mapping several times, and also any neighbour that it splits. */
SEC("tp_btf/ma_write")
int BPF_PROG(follow_mapping, const char *caller, void *position, unsigned long pivot, void *entry)
{
    struct vm_area_struct *area = entry;
    if (!area)
        return 0;

    struct task_struct *task = bpf_get_current_task_btf();
    const arch_registers *call = (const arch_registers *)bpf_task_pt_regs(task);
    bool is_move = arch_is_in_mremap(call);
    bool is_mmap = arch_is_in_mmap(call);

    if (!is_move && !(is_mmap && (maps_code(call) || maps_over(call))))
        return 0;

    /* The kernel keeps other things in such trees too. */
    if (BPF_CORE_READ(area, vm_mm) != BPF_CORE_READ(task, mm))
        return 0;

    if (is_mmap && !maps_code(call)) {
        note_covering(task, arch_system_call_argument(call, 0), arch_system_call_argument(call, 1));
        return 0;
    }
    if (!(BPF_CORE_READ(area, vm_flags) & VM_EXEC))
        return 0;

    struct move_record mapped = {
        .pid = visible_id(task->group_leader),
        .is_anonymous = !BPF_CORE_READ(area, vm_ops),
        .begin = BPF_CORE_READ(area, vm_start),
        .end = BPF_CORE_READ(area, vm_end),
        .time = bpf_ktime_get_ns(),
    };
    if (mapped.pid && is_move)
        report_move(area, arch_system_call_argument(call, 0), &mapped);
    if (target_pid(task))
        note_change(task, &mapped);
    return 0;
}
