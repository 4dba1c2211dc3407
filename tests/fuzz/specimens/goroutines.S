/* As much of a Go 1.26 program as the reader of goroutines needs. Each function has 32 bytes. */
	.macro entry index
	.long \index * 32, record_\index - functions
	.endm

	.macro record index, name, flags
record_\index:
	.long \index * 32, \name - names, 0, 0
	.long frame_sizes - values, 0, 0
	.long 0, 0, 1
	.byte 0, \flags, 0, 0
	.endm

	.text
	.globl _start
_start:
text:	mov allgs(%rip), %rax
	mov allgs+8(%rip), %rbx
	mov allgs+16(%rip), %rcx
	.org text + 5 * 32, 0x90

	.section .go.buildinfo, "aw"
	.fill 32, 1, 0
	.byte 8
	.ascii "go1.26.0"

	.section .gopclntab, "a"
	.balign 8
header:	.long 0xfffffff1
	.byte 0, 0, 1, 8
	.quad 5, 0, text
	.quad names - header, values - header, values - header, values - header, functions - header

names:	.asciz "runtime.allgadd"
park:	.asciz "runtime.gopark"
sleep:	.asciz "time.Sleep"
main:	.asciz "main.main"
exit:	.asciz "runtime.goexit"

/* Every frame has 8 bytes below its return address. */
values:	.byte 0
frame_sizes:	.byte 18, 32, 0

functions:
	entry 0
	entry 1
	entry 2
	entry 3
	entry 4
	.long 5 * 32
	record 0, names, 0
	record 1, park, 0
	record 2, sleep, 0
	record 3, main, 0
	record 4, exit, 1

	.section .noptrdata, "aw"
	.balign 8
module:	.quad header, names
	.org module + 176
	.quad text
	.org module + 328
allgs:	.quad 0, 0, 0

	.section .note.GNU-stack, "", @progbits
