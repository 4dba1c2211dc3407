/* The symbols by which the V8 of Node.js 24 is recognised, with two builtins. */
.macro symbol name
.globl \name
\name:
.endm

.macro constant name, value
symbol v8dbg_\name
    .long \value
.endm

.text
symbol _start
    ret

.balign 64
v8_Default_embedded_blob_code_:
    mov 0x100(%r13), %r10
    mov %r15, %rbx
    shr $8, %ebx
    shl $4, %ebx
.balign 64
Builtins_InterpreterEntryTrampoline:
    push %rbp
    mov %rsp, %rbp
    call *%rcx
.balign 64

.data
v8_Default_embedded_blob_code_size_:
    .long 128
v8_Default_embedded_blob_data_:
    .quad 0, 0, 0
    /* Where each builtin is, and then where each ends. */
    .long 0, 16, 0, 64, 6, 0
    .long 64, 0, 128, 1

symbol _ZN2v88internal7Version6major_E
    .long 13
symbol _ZN2v88internal7Version6minor_E
    .long 6

constant CodeKindBaseline, 10
constant DeoptimizationDataLiteralArrayIndex, 3
constant DeoptimizationDataOptimizationIdIndex, 6
constant DeoptimizationDataWrappedSharedFunctionInfoIndex, 7
constant FirstNonstringType, 128
constant HeapObjectTag, 1
constant SmiShiftSize, 31
constant SmiTag, 0
constant TaggedSize, 8
constant class_BytecodeArray__data__uintptr_t, 64
constant class_Code__flags__uint32_t, 52
constant class_Code__instruction_size__int, 56
constant class_Code__instruction_start__Address, 40
constant class_FixedArrayBase__length__SMI, 8
constant class_FixedArray__data__uintptr_t, 16
constant class_InstructionStream__instruction_start__uintptr_t, 32
constant class_JSFunction__shared__SharedFunctionInfo, 32
constant class_Map__instance_type__uint16_t, 12
constant class_Script__name__Object, 16
constant class_Script__source__Object, 8
constant class_SeqOneByteString__chars__char, 16
constant class_SharedFunctionInfo__flags__int, 56
constant class_SharedFunctionInfo__length__uint16_t, 48
constant class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_, 24
constant class_SharedFunctionInfo__script__Tagged_HeapObject_, 40
constant class_String__length__int32_t, 12
constant frametype_CWasmEntryFrame, 10
constant frametype_ConstructEntryFrame, 2
constant frametype_EntryFrame, 1
constant frametype_JsToWasmFrame, 7
constant frametype_StubFrame, 18
constant frametype_WasmExitFrame, 11
constant frametype_WasmFrame, 4
constant frametype_WasmToJsFrame, 5
constant off_fp_bytecode_array, -32
constant off_fp_bytecode_offset, -40
constant off_fp_context, -8
constant off_fp_function, -16
constant scopeinfo_idx_first_vars, 5
constant type_BytecodeArray__BYTECODE_ARRAY_TYPE, 186
constant type_Code__CODE_TYPE, 187
constant type_InstructionStream__INSTRUCTION_STREAM_TYPE, 192
constant type_InterpreterData__INTERPRETER_DATA_TYPE, 188
constant type_ScopeInfo__SCOPE_INFO_TYPE, 280
constant type_Script__SCRIPT_TYPE, 167
constant type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE, 282
