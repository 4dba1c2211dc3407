/*
 * Where V8 keeps things, in one build. Plain data, for BPF and the inspectors. Offsets are from the
 * start of an object. Only builds with 8-byte tagged values are described.
 */
#pragma once

#include "lib/runtime/frames.h"

/* A tagged value is a pointer plus 1, or else a small integer (Smi) in the upper half. */
#define V8_POINTER_TAG 1
#define V8_WEAK_TAG 2
#define V8_SMI_SHIFT 32

/* These are the same in every supported version. versions.c checks those that V8 exports. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_STRING_HASH 8
#define V8_STRING_LENGTH 12
#define V8_STRING_DATA 16
#define V8_STRING_TYPE_LIMIT 128
#define V8_SHARED_DATA 8
#define V8_SCRIPT_SOURCE 8
#define V8_SCRIPT_NAME 16
#define V8_SCRIPT_LINE_OFFSET 24
#define V8_SCRIPT_ID 64
#define V8_SCOPE_FLAGS 8
#define V8_SCOPE_LOCAL_COUNT 24
#define V8_SCOPE_POSITIONS 32
#define V8_STREAM_CODE 8
#define V8_INTERPRETER_DATA_BYTECODE 8
#define V8_FEEDBACK_SHARED 24

/* From the frame pointer. A frame has either a marker of its type, or a context and a function. */
#define V8_FRAME_MARKER (-8)
#define V8_FRAME_FUNCTION (-16)
#define V8_FRAME_BYTECODE (-32)
#define V8_FRAME_BYTECODE_OFFSET (-40)

#define V8_BUILTIN_LIMIT 8191

/* Where V8's builtins are. The two addresses are ELF addresses until the process is surveyed. */
struct v8_builtins {
    uint64_t code;
    /* An ascending column of 32-bit offsets in the code, at which builtins begin. */
    uint64_t bounds;
    uint64_t file_offset;
    uint32_t size;
    uint32_t count;
    uint32_t bounds_stride;
    /* Of InterpreterEntryTrampoline, to which all bytecode handlers return. */
    uint32_t interpreter_offset;
    uint32_t interpreter_size;
    /* Where the dispatch table's address is, from the root register, or 0 if it is not known. */
    uint32_t dispatch_table;
    /* The file has no symbols for them, so the reader names them. */
    uint32_t is_stripped;
};

/* What the stepper needs. This is a runtime_stepper's detail. */
struct v8_layout {
    struct v8_builtins builtins;

    /* A bit for each type of frame that WebAssembly uses. */
    uint64_t wasm_frames;
    uint16_t wasm_frame;
    uint16_t entry_frame;
    uint16_t construct_entry_frame;
    uint16_t stub_frame;

    uint16_t shared_type;
    uint16_t scope_type;
    uint16_t bytecode_type;
    uint16_t interpreter_data_type;
    uint16_t code_type;
    /* Of the object that holds instructions: InstructionStream, or in Node.js 18, Code. */
    uint16_t stream_type;

    /* JSFunction */
    uint16_t function_shared;
    uint16_t function_code;
    /* The function has an index into the dispatch table in place of its code. */
    uint16_t has_dispatch_table;

    /* SharedFunctionInfo */
    uint16_t shared_scope;
    uint16_t shared_script;
    uint16_t shared_length;
    uint16_t shared_flags;

    /* ScopeInfo. If it has fixed positions, its flags are not a Smi either. */
    uint16_t scope_variables;
    uint16_t has_fixed_positions;

    uint16_t bytecode_data;

    /* Code. `code_start` is 0 if the instructions are in the same object. */
    uint16_t stream_header;
    uint16_t code_start;
    uint16_t code_size;
    uint16_t code_flags;
    /* It holds optimized code's DeoptimizationData, or baseline code's bytecode. */
    uint16_t code_data;
    uint16_t regexp_kind;
    uint16_t baseline_kind;

    /* Indices in DeoptimizationData. */
    uint16_t optimization_id_index;
    uint16_t shared_index;
    uint16_t has_shared_wrapper;
} __attribute__((may_alias));

/* A runtime_facts' detail. Addresses are ELF addresses. */
struct v8_facts {
    struct v8_layout layout;

    /* An ELF address plus this and the mapping's bias is an address in the process. */
    uint64_t shift;
    /* Node's version as a C++ string, or 0. */
    uint64_t node_version;
    /* By builtin: where its code is, and its name. */
    uint64_t builtin_places;
    uint64_t builtin_names;
    /* By operand scale and bytecode, or 0. */
    uint64_t bytecode_sizes;
    uint16_t bytecode_count;
    uint16_t builtin_place_size;
    /* The builtins' code is not in the order of their numbers, so V8 has a second, sorted table. */
    uint16_t has_builtin_lookup;

    uint16_t script_type;
    uint16_t script_url;
    uint16_t bytecode_positions;
    uint16_t code_positions;
    uint16_t literals_index;
    /* In a table of source positions, two flags are packed below each code offset. */
    uint16_t has_position_flags;
    /* Maglev inlines functions, but records no source positions. */
    uint16_t has_bare_maglev;
};

_Static_assert(sizeof(struct v8_layout) <= RUNTIME_DETAIL_WORDS * sizeof(uint64_t), "it fits");
_Static_assert(sizeof(struct v8_facts) <= RUNTIME_FACT_WORDS * sizeof(uint64_t), "it fits");
