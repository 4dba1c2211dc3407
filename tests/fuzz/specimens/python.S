/* What marks a file as CPython 3.13, its links to debug files, and CFI that compilers seldom write. */
	.macro symbol name, type
	.globl \name
	.type \name, \type
\name:
	.endm

	.text
	symbol _start, @function
	.cfi_startproc
	.cfi_undefined rip
	call _PyEval_EvalFrameDefault
	.cfi_endproc

	symbol _PyEval_EvalFrameDefault, @function
	.cfi_startproc
	push %rbx
	.cfi_adjust_cfa_offset 8
	.cfi_offset rbx, -16
	.cfi_remember_state
	{disp32} jne cold
	.cfi_register rip, rdi
	.cfi_val_offset rbp, -8
	pop %rbx
	.cfi_restore_state
	.cfi_restore rbx
	ret
	.cfi_endproc
	.size _PyEval_EvalFrameDefault, . - _PyEval_EvalFrameDefault

cold:
	.cfi_startproc
	.cfi_signal_frame
	.cfi_def_cfa_offset 16
	nop
	/* The CFA is *(rsp + 160). */
	.cfi_escape 0x0f, 4, 0x77, 0xa0, 1, 0x06
	nop
	/* rbx is (CFA * 3) / 2, by way of a branch that is not taken. */
	.cfi_escape 0x16, 3, 8, 0x33, 0x1e, 0x30, 0x28, 0, 0, 0x32, 0x1b
	ud2
	.cfi_endproc

	.data
	symbol Py_Version, @object
	.quad 0x030d00f0
	symbol PyCode_Type, @object
	.quad 0
	symbol _PyRuntime, @object
	.ascii "xdebugpy"
	.quad 0x030d00f0, 0
	.rept 80
	.quad 8
	.endr

	.section .gnu_debuglink
	.asciz "a.debug"
	.long 1

	.section .gnu_debugaltlink
	.asciz "../common.debug"
	.long 2

	.section .note.GNU-stack, "", @progbits
