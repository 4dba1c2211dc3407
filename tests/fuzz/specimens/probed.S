/* A function with a loop, a cold part, tail calls and a USDT note. */
	.text
	.globl _start, work
	.type work, @function
_start:
work:
	.cfi_startproc
site:	nop
	dec %edi
	jg work
	js 1f
	jc other
	jmp *%rax
1:	push %rbx
	.cfi_adjust_cfa_offset 8
	jo work.cold
	pop %rbx
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size work, . - work

	.type work.cold, @function
work.cold:
	call other
	ud2
	.size work.cold, . - work.cold

	.type other, @function
other:
	jmp *table(, %rdi, 8)
	ret
	.size other, . - other

	.data
table:	.quad other
semaphore:	.short 0

	.section .stapsdt.base, "a"
base:	.byte 0

	.section .note.stapsdt, "", @note
	.balign 4
	.long 8, 2f - 1f, 3
	.asciz "stapsdt"
1:	.quad site, base, semaphore
	.asciz "app", "work", "-4@%edi 8@table(%rip)"
2:	.balign 4

	.section .note.GNU-stack, "", @progbits
