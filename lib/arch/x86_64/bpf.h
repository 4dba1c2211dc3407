/* The details of x86-64 and its kernel that the BPF programs need. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "lib/arch/x86_64/machine.h"

/* Members of arch_registers. They are macros so that they can be assigned, or have an offset. */
#define ARCH_PC_MEMBER rip
#define ARCH_SP_MEMBER rsp
#define ARCH_FLAGS_MEMBER eflags
#define ARCH_GOROUTINE_MEMBER r14

#define ARCH_IRQ_WORK_TRACEPOINT "tp_btf/irq_work_entry"
#define ARCH_TIMER_ENTRY_TRACEPOINT "tp_btf/local_timer_entry"
#define ARCH_TIMER_EXIT_TRACEPOINT "tp_btf/local_timer_exit"

/* No user address is this high, even with five levels of page tables. */
#define ARCH_USER_ADDRESS_LIMIT (1ULL << 56)

/* When a breakpoint traps, the program counter is this far past it. */
#define ARCH_BREAKPOINT_ADVANCE 1
/* The room in which the kernel runs a copy of the instruction that a breakpoint has displaced. */
#define ARCH_DISPLACED_SLOT_SIZE 128

struct task_struct;

/* libbpf ignores the suffix, and relocates these against the kernel's own task_struct. */
struct thread_struct___x86 {
    unsigned long fsbase;
} __attribute__((preserve_access_index));

struct task_struct___x86 {
    struct thread_struct___x86 thread;
} __attribute__((preserve_access_index));

UNWIND_INLINE uint64_t arch_thread_pointer(const struct task_struct *task)
{
    return ((const struct task_struct___x86 *)task)->thread.fsbase;
}

/* The same for a task of which only the address is known. It is 0 if it cannot be read. */
UNWIND_INLINE uint64_t arch_read_thread_pointer(uint64_t task)
{
    return BPF_CORE_READ((const struct task_struct___x86 *)task, thread.fsbase);
}

UNWIND_INLINE bool arch_is_user_mode(const arch_registers *registers)
{
    return (registers->cs & 3) == 3;
}

UNWIND_INLINE bool arch_is_32_bit(const arch_registers *registers)
{
    return (registers->cs & 0xffff) == 0x23;
}

/* Whether a task is on its way out of the system call that made it, onto an empty stack. */
UNWIND_INLINE bool arch_is_leaving_clone(const arch_registers *registers, bool is_thread)
{
    const uint64_t clone_call = 56;
    const uint64_t clone3_call = 435;

    /* Whether clone3 was given a stack is not in a register, but a thread always has one. */
    return registers->rax == 0 && ((registers->orig_rax == clone_call && registers->rsi != 0) ||
                                   (registers->orig_rax == clone3_call && is_thread));
}

UNWIND_INLINE bool arch_is_in_system_call(const arch_registers *registers)
{
    return registers->orig_rax != -1UL;
}

UNWIND_INLINE bool arch_is_in_mmap(const arch_registers *registers)
{
    return registers->orig_rax == 9;
}

UNWIND_INLINE bool arch_is_in_mremap(const arch_registers *registers)
{
    const uint64_t call = 25;
    const uint64_t call_32_bit = 163;

    return registers->orig_rax == call || registers->orig_rax == call_32_bit;
}

UNWIND_INLINE bool arch_is_in_futex(const arch_registers *registers)
{
    return registers->orig_rax == 202;
}

/* Whether it is in poll, select or one of their kin, with no descriptor to wait for. */
UNWIND_INLINE bool arch_is_in_empty_poll(const arch_registers *registers)
{
    const uint64_t poll_call = 7;
    const uint64_t select_call = 23;
    const uint64_t pselect_call = 270;
    const uint64_t ppoll_call = 271;
    uint64_t call = registers->orig_rax;

    if (arch_is_32_bit(registers))
        return false;
    if (call == poll_call || call == ppoll_call)
        return (uint32_t)registers->rsi == 0;
    return (call == select_call || call == pselect_call) && (uint32_t)registers->rdi == 0;
}

/* `index` is a constant from 0 to 3. */
UNWIND_INLINE uint64_t arch_system_call_argument(const arch_registers *registers, int index)
{
    switch (index) {
    case 0:
        return registers->rdi;
    case 1:
        return registers->rsi;
    case 2:
        return registers->rdx;
    default:
        return registers->r10;
    }
}

/* Whether the current process has a breakpoint at this address. */
UNWIND_INLINE bool arch_has_breakpoint(uint64_t address)
{
    const uint8_t int3 = 0xcc;
    uint8_t opcode = 0;

    bpf_probe_read_user(&opcode, sizeof(opcode), (void *)address);
    return opcode == int3;
}

/* At a function's entry or its return. It is 0 if it cannot be read. */
UNWIND_INLINE uint64_t arch_return_address(const arch_registers *kernel_copy)
{
    uint64_t sp = 0;
    uint64_t address = 0;

    bpf_probe_read_kernel(&sp, sizeof(sp), &kernel_copy->rsp);
    bpf_probe_read_user(&address, sizeof(address), (void *)sp);
    return address;
}

/* The codes come in pairs, of which the second is the opposite of the first. */
UNWIND_INLINE bool arch_meets_condition(uint64_t flags, uint32_t code)
{
    uint32_t carry = flags & 1;
    uint32_t parity = flags >> 2 & 1;
    uint32_t zero = flags >> 6 & 1;
    uint32_t sign = flags >> 7 & 1;
    uint32_t overflow = flags >> 11 & 1;
    uint32_t less = sign ^ overflow;
    uint32_t met = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                   parity << 5 | less << 6 | (less | zero) << 7;

    return (met >> (code / 2 & 7) ^ code) & 1;
}
