/*
 * Corrects the program counter of a thread that is sampled while the kernel handles a uprobe. The
 * saved value is then misleading: first it may point past the breakpoint, and later into the
 * kernel's copy of the displaced instruction.
 */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

/*
 * By place within a page, which no mapping changes. The value is where the register lies that the
 * displaced instruction pushes, or PROBE_NO_WORD.
 */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, PROBE_SITE_LIMIT);
    __type(key, uint32_t);
    __type(value, uint16_t);
} breakpoints SEC(".maps");

/* A push is as long as a breakpoint, so only the stack tells whether the kernel has done it yet. */
static __always_inline bool has_pushed(const arch_registers *registers, uint16_t offset)
{
    uint64_t pushed = 0;
    uint64_t top = 0;

    return offset != PROBE_NO_WORD &&
           !bpf_probe_read_kernel(&pushed, sizeof(pushed), (const char *)registers + offset) &&
           !bpf_probe_read_user(&top, sizeof(top), (void *)registers->ARCH_SP_MEMBER) &&
           top == pushed;
}

static __noinline void undo_breakpoint(struct task_struct *task, arch_registers *registers,
                                       bool is_in_kernel)
{
    uint64_t slot = BPF_CORE_READ(task, utask, xol_vaddr);
    uint64_t pc = registers->ARCH_PC_MEMBER;
    uint32_t place = (pc - ARCH_BREAKPOINT_ADVANCE) % ARCH_PAGE_SIZE;

    if (slot && pc - slot < ARCH_DISPLACED_SLOT_SIZE) {
        registers->ARCH_PC_MEMBER += BPF_CORE_READ(task, utask, vaddr) - slot;
        return;
    }
    if (!is_in_kernel || arch_is_in_system_call(registers))
        return;

    const uint16_t *pushes = bpf_map_lookup_elem(&breakpoints, &place);
    if (pushes && arch_has_breakpoint(pc - ARCH_BREAKPOINT_ADVANCE) &&
        !has_pushed(registers, *pushes))
        registers->ARCH_PC_MEMBER -= ARCH_BREAKPOINT_ADVANCE;
}
