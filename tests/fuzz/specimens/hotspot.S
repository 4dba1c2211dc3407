/* What marks a file as HotSpot 21. */
	.text
	.globl _start, JNI_CreateJavaVM
_start:
JNI_CreateJavaVM:
	.cfi_startproc
	ret
	.cfi_endproc

	.section .rodata
	.asciz "Server VM (21.0.1+1) for linux-any JRE (21.0.1+1), built on a Monday"

	.data
	.irp name, Structs, StructEntryArrayStride, StructEntryTypeNameOffset, StructEntryFieldNameOffset, \
		StructEntryIsStaticOffset, StructEntryOffsetOffset, StructEntryAddressOffset, Types, \
		TypeEntryArrayStride, TypeEntryTypeNameOffset, TypeEntrySizeOffset
	.globl gHotSpotVM\name
	.type gHotSpotVM\name, @object
gHotSpotVM\name:
	.quad 0
	.endr
