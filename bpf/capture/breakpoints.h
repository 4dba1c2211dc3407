/*
 * While the kernel handles a probe, a thread's saved program counter is not where the thread is:
 * first it lies a byte past the breakpoint, and then in a copy of the displaced instruction.
 */
#pragma once

#include "bpf/abi.h"
#include "bpf/kernel.h"

#define BREAKPOINT_INSTRUCTION 0xcc
#define DISPLACED_SLOT_SIZE 128
#define NO_SYSTEM_CALL (-1UL)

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

/* A push is one byte long, so only the stack tells whether the kernel has done it yet. */
static __always_inline bool has_pushed(const struct pt_regs *registers, uint16_t offset)
{
    uint64_t pushed = 0;
    uint64_t top = 0;

    return offset != PROBE_NO_WORD &&
           !bpf_probe_read_kernel(&pushed, sizeof(pushed), (const char *)registers + offset) &&
           !bpf_probe_read_user(&top, sizeof(top), (void *)registers->rsp) && top == pushed;
}

static __noinline void undo_breakpoint(struct task_struct *task, struct pt_regs *registers,
                                       bool is_in_kernel)
{
    uint64_t slot = BPF_CORE_READ(task, utask, xol_vaddr);
    uint32_t place = (registers->rip - 1) % ARCH_PAGE_SIZE;
    uint8_t before = 0;

    if (slot && registers->rip - slot < DISPLACED_SLOT_SIZE) {
        registers->rip += BPF_CORE_READ(task, utask, vaddr) - slot;
        return;
    }
    if (!is_in_kernel || registers->orig_rax != NO_SYSTEM_CALL)
        return;

    const uint16_t *pushes = bpf_map_lookup_elem(&breakpoints, &place);
    if (pushes && !bpf_probe_read_user(&before, 1, (void *)(registers->rip - 1)) &&
        before == BREAKPOINT_INSTRUCTION && !has_pushed(registers, *pushes))
        registers->rip--;
}
