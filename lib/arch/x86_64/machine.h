/* The registers and the stack of x86-64. Compiled for BPF as well as for the host. */
#pragma once

#include <asm/ptrace.h>
#include <stdbool.h>
#include <stdint.h>

#define UNWIND_INLINE static inline __attribute__((always_inline))

/* A thread's registers, as the kernel saves them and as a probe's program gets them. */
typedef struct pt_regs arch_registers;

/* DWARF's numbering. */
enum arch_register {
    ARCH_RAX,
    ARCH_RDX,
    ARCH_RCX,
    ARCH_RBX,
    ARCH_RSI,
    ARCH_RDI,
    ARCH_RBP,
    ARCH_RSP,
    ARCH_R8,
    ARCH_R9,
    ARCH_R10,
    ARCH_R11,
    ARCH_R12,
    ARCH_R13,
    ARCH_R14,
    ARCH_R15,
    ARCH_REGISTER_COUNT,

    ARCH_FP = ARCH_RBP,
    ARCH_SP = ARCH_RSP,
    ARCH_PC = ARCH_REGISTER_COUNT,
    /* Any one that a call does not preserve. */
    ARCH_SCRATCH = ARCH_RAX,
    ARCH_SYSTEM_CALL_NUMBER = ARCH_RAX,
};

#define ARCH_WORD 8

/* The smallest page that a kernel may use. A stack is copied in these. */
#define ARCH_PAGE_SIZE 4096ULL

/* What a call has put on the stack by the time the function begins. */
#define ARCH_CALL_PUSH_SIZE ARCH_WORD

/* Signal handlers leave this much alone below the stack pointer, so functions keep data there. */
#define ARCH_RED_ZONE 128

/* The registers that a call preserves, apart from the stack pointer. */
#define ARCH_SAVED_COUNT 6
#define ARCH_FP_SLOT 1
#define ARCH_SAVED_MASK (1U << ARCH_RBX | 1U << ARCH_RBP | 0xfU << ARCH_R12)

UNWIND_INLINE uint32_t arch_saved_register(uint32_t slot)
{
    if (slot < 2)
        return slot == ARCH_FP_SLOT ? ARCH_RBP : ARCH_RBX;
    return ARCH_R12 + slot - 2;
}

/* Where a register lies in the ucontext that a signal trampoline's stack pointer points at. */
UNWIND_INLINE uint32_t arch_signal_offset(uint32_t number)
{
    /* For each of the first eight registers, a hex digit: its place in the context. */
    const uint32_t places = 0xfa89becd;
    const uint32_t first = 40;

    if (number == ARCH_PC)
        return first + ARCH_PC * ARCH_WORD;
    if (number >= ARCH_R8)
        return first + (number - ARCH_R8) * ARCH_WORD;
    return first + (places >> number * 4 & 0xf) * ARCH_WORD;
}

/* Fills `values` in DWARF's order, and returns the program counter. */
UNWIND_INLINE uint64_t arch_load_registers(const arch_registers *registers, uint64_t *values)
{
    values[ARCH_RAX] = registers->rax;
    values[ARCH_RDX] = registers->rdx;
    values[ARCH_RCX] = registers->rcx;
    values[ARCH_RBX] = registers->rbx;
    values[ARCH_RSI] = registers->rsi;
    values[ARCH_RDI] = registers->rdi;
    values[ARCH_RBP] = registers->rbp;
    values[ARCH_RSP] = registers->rsp;
    values[ARCH_R8] = registers->r8;
    values[ARCH_R9] = registers->r9;
    values[ARCH_R10] = registers->r10;
    values[ARCH_R11] = registers->r11;
    values[ARCH_R12] = registers->r12;
    values[ARCH_R13] = registers->r13;
    values[ARCH_R14] = registers->r14;
    values[ARCH_R15] = registers->r15;
    return registers->rip;
}

#ifndef __bpf__
/* The same for the function that this is inlined into. Only what a call preserves is filled. */
UNWIND_INLINE uint64_t arch_take_own_registers(uint64_t (*values)[ARCH_REGISTER_COUNT])
{
    uint64_t pc;

    __asm__ volatile("mov %%rbx, 8 * 3(%2)\n"
                     "mov %%rbp, 8 * 6(%2)\n"
                     "mov %%rsp, 8 * 7(%2)\n"
                     "mov %%r12, 8 * 12(%2)\n"
                     "mov %%r13, 8 * 13(%2)\n"
                     "mov %%r14, 8 * 14(%2)\n"
                     "mov %%r15, 8 * 15(%2)\n"
                     "lea 0(%%rip), %0"
                     : "=a"(pc), "+m"(*values)
                     : "c"(values));
    return pc;
}

/* It follows a call that never returns. */
UNWIND_INLINE bool arch_is_halt(const uint8_t *code)
{
    return code[0] == 0xf4;
}

#define ARCH_FIBER_EXIT_SIZE 13

/*
 * Boost.Context's "xor %rdi, %rdi; call _exit; hlt", or makecontext's "mov %rbx, %rsp; mov (%rsp),
 * %rdi". Either may follow an endbr64.
 */
UNWIND_INLINE bool arch_is_fiber_exit(const uint8_t *code)
{
    code += __builtin_memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0 ? 4 : 0;
    return (__builtin_memcmp(code, "\x48\x31\xff\xe8", 4) == 0 && arch_is_halt(code + 8)) ||
           __builtin_memcmp(code, "\x48\x89\xdc\x48\x8b\x3c\x24", 7) == 0;
}
#endif
