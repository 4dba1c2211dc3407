/* The tables of a Go program with two functions and an inlined call. A real one has a megabyte. */
#define HAS_START_LINES (MINOR >= 20)

	.macro function entry, name, flags
	.long \entry - text, \name - names, 0, 0
	.long frame_sizes - values, file_numbers - values, lines - values
	.long 3, 0
#if HAS_START_LINES
	.long 7
#endif
	.byte 0, \flags, 0, 4
	.long 0, 0, inline_indices - values
	.long -1, -1, -1, 0
	.endm

	.text
	.globl _start
_start:
text:	.fill 16, 1, 0x90
second:	.fill 16, 1, 0x90
text_end:

	.section .go.buildinfo, "aw"
	.byte 0

	.section .gopclntab, "a"
	.balign 8
header:
#if HAS_START_LINES
	.long 0xfffffff1
#else
	.long 0xfffffff0
#endif
	.byte 0, 0, 1, 8
	.quad 2, 1, text
	.quad names - header, units - header, files - header, values - header, functions - header

names:	.asciz "main.main"
mcall:	.asciz "runtime.mcall"
inner:	.asciz "main.inner"
units:	.long 0
files:	.asciz "main.go"

/* Pairs of a zigzag change, from -1 at first, and a length. */
values:	.byte 0
frame_sizes:	.byte 2, 4, 32, 8, 31, 4, 0
file_numbers:	.byte 2, 16, 0
lines:	.byte 16, 4, 6, 12, 0
inline_indices:	.byte 0, 4, 2, 8, 1, 4, 0

functions:
	.long 0, first_record - functions
	.long second - text, second_record - functions
	.long text_end - text
first_record:	function text, names, 2
second_record:	function second, mcall, 0

inline_tree:
#if HAS_START_LINES
	.long 0, inner - names, 1, 3
#else
	.long 0, 0, 0, inner - names, 1
#endif

	.section .noptrdata, "aw"
	.balign 8
module:	.quad header, names
	.org module + 176
	.quad text
#if HAS_START_LINES
	.org module + 320
#else
	.org module + 304
#endif
	.quad inline_tree

	.section .note.GNU-stack, "", @progbits
