/* Functions that begin or end in ways that a compiler cannot be made to choose. */

.macro function name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm

    .text

/* Its loop begins at its entry. */
function count_down
    dec %rdi
    jg count_down
    mov $77, %eax
    ret
end count_down

function doubled
    lea (%rdi,%rdi), %rax
    ret
end doubled

function relay
    jmp doubled
end relay

/* A tail call if the number is not 0, and otherwise a return from a cold part. */
function pick
    test %rdi, %rdi
    jne doubled
    push %rbx
    .cfi_adjust_cfa_offset 8
    jmp pick.cold
end pick

/* One jump stays inside if the number is 0, and otherwise leads to the function. */
function dispatch
    lea 1f(%rip), %rax
    test %rdi, %rdi
    cmovne %rsi, %rax
    jmp *%rax
1:  mov $55, %eax
    ret
end dispatch

function only_returns
    ret
end only_returns

/* Decoded in order, its data would swallow the start of the next instruction. */
function has_data
    jmp 1f
    .byte 0xb8
1:  mov $0xc3c3c3c3, %eax
    ret
end has_data

function locks_at_once
    lock incl (%rdi)
    ret
end locks_at_once

    .type choose_one, @gnu_indirect_function
    .globl choose_one
choose_one:
    lea doubled(%rip), %rax
    ret
    .size choose_one, . - choose_one

    .section .text.unlikely, "ax"
function pick.cold
    .cfi_adjust_cfa_offset 8
    pop %rbx
    .cfi_adjust_cfa_offset -8
    mov $-1, %rax
    ret
end pick.cold

    .section .note.GNU-stack, "", @progbits
