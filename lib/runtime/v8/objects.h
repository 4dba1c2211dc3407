/*
 * Identifies V8's functions and code objects. The stepper uses this to make a frame's key, and the
 * reader uses it again to confirm that key. Compiled for BPF as well as for the unwinder.
 *
 * The results are left in the step's room, because the BPF stack is short.
 */
#pragma once

#include "lib/arch/v8.h"
#include "lib/runtime/step.h"
#include "lib/runtime/v8/key.h"
#include "lib/runtime/v8/layout.h"

/* The verifier of Linux 6.1 refuses a loop that the compiler has closed by falling through. */
#ifdef __bpf__
#define V8_UNROLLED _Pragma("clang loop unroll(full)")
#else
#define V8_UNROLLED
#endif

/* The search for a code object's header reads blocks of this size, and at most so many. */
#define V8_SEARCH_BLOCK_SIZE 1024
#define V8_SEARCH_BLOCK_LIMIT 64

/* The fields that we need of a SharedFunctionInfo or a Code are in its first words. */
#define V8_OBJECT_WORDS 8

/* ScopeInfo's flags. */
#define V8_SCOPE_HAS_CLASS_VARIABLE (1U << 10)
#define V8_SCOPE_HAS_NAME (3U << 12)
#define V8_SCOPE_HAS_INFERRED_NAME (1U << 14)
/* With this many variables or more, one hash table stands for their names. */
#define V8_SCOPE_NAME_LIMIT 75

#define V8_CODE_KIND_MASK 15

enum v8_function_kind {
    V8_NO_FUNCTION,
    /* One of V8's or Node's own, which has no JavaScript source. */
    V8_NATIVE_FUNCTION,
    V8_SCRIPT_FUNCTION,
};

struct v8_function {
    /* Its SharedFunctionInfo. */
    uint64_t shared;
    uint64_t scope;
    uint64_t scope_flags;
    /* The offset in the ScopeInfo of what follows the variables, beginning with the name. */
    uint64_t scope_tail;
    uint64_t script;
    /* Its bytecode, or its baseline code. */
    uint64_t data;
    uint32_t stamp;
    /* An enum v8_function_kind. */
    uint32_t kind;
};

struct v8_code {
    uint64_t object;
    /* Of its instructions. It is 0 if there is no code. */
    uint64_t start;
    uint64_t data;
    uint32_t size;
    uint32_t kind;
};

struct v8_room {
    /* These last for a walk. Each is 0 until it is known. */
    uint64_t is_begun;
    uint64_t shared_map;
    uint64_t scope_map;
    uint64_t dispatch_table;
    /* The root register, which only a late walk notes. */
    uint64_t roots;
    /* Where the innermost frame's handler stands in its bytecode, and that frame's pointer. */
    uint64_t handler_offset;
    uint64_t handler_frame;

    /* The current frame. */
    uint64_t sp;
    uint64_t fp;
    uint64_t marker;
    uint64_t closure;
    struct v8_function function;
    struct v8_code code;

    /* The highest address at which the search may yet find a header, and the one that it has. */
    uint64_t search;
    uint64_t header;
    uint64_t words[V8_SEARCH_BLOCK_SIZE / sizeof(uint64_t)];
} __attribute__((may_alias));

_Static_assert(sizeof(struct v8_room) <= STEP_ROOM_WORDS * sizeof(uint64_t), "it fits");

UNWIND_INLINE struct v8_room *v8_room_of(struct step *step)
{
    return (struct v8_room *)step->room;
}

UNWIND_INLINE const struct v8_layout *v8_layout_of(const struct step *step)
{
    return (const struct v8_layout *)step->stepper.detail;
}

UNWIND_INLINE bool v8_is_pointer(uint64_t value)
{
    return (value & 0xffff000000000007) == V8_POINTER_TAG;
}

UNWIND_INLINE int32_t v8_smi(uint64_t value)
{
    return (int32_t)(value >> V8_SMI_SHIFT);
}

/* 0 if it cannot be read. */
UNWIND_INLINE uint64_t v8_read(struct step *step, uint64_t address)
{
    uint64_t *word = &v8_room_of(step)->words[V8_OBJECT_WORDS];

    step_read(step, word, sizeof(*word), address);
    return *word;
}

UNWIND_INLINE uint64_t v8_field(struct step *step, uint64_t object, uint64_t offset)
{
    return v8_read(step, object - V8_POINTER_TAG + offset);
}

UNWIND_INLINE uint64_t v8_element(struct step *step, uint64_t array, uint64_t index)
{
    return v8_field(step, array, V8_ARRAY_DATA + index * ARCH_WORD);
}

/* Of the object whose first words have been read into the room. */
UNWIND_INLINE uint64_t v8_loaded_field(struct step *step, uint64_t offset)
{
    uint64_t index = offset / ARCH_WORD;

    UNWIND_OPAQUE(index);
    return v8_room_of(step)->words[index % V8_OBJECT_WORDS] >> offset % ARCH_WORD * 8;
}

/* The collector replaces the first word of an object that it has moved with the new address. */
UNWIND_INLINE uint16_t v8_type_by_map(struct step *step, uint64_t map)
{
    if (!(map & V8_POINTER_TAG))
        map = v8_read(step, map);
    return v8_is_pointer(map) ? (uint16_t)v8_field(step, map, V8_MAP_TYPE) : UINT16_MAX;
}

UNWIND_INLINE uint16_t v8_type_of(struct step *step, uint64_t object)
{
    return v8_is_pointer(object) ? v8_type_by_map(step, v8_field(step, object, 0)) : UINT16_MAX;
}

/* All objects of these types have one map, so `*known` saves reading it again. */
UNWIND_INLINE bool v8_loaded_is(struct step *step, uint16_t type, uint64_t *known)
{
    uint64_t map = v8_room_of(step)->words[0];

    if (map != *known && v8_type_by_map(step, map) != type)
        return false;

    *known = map;
    return map != 0;
}

/* Reads the function's ScopeInfo, and mixes the hash of its name into its stamp. */
UNWIND_INLINE bool v8_identify_scope(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);
    struct v8_function *function = &room->function;

    if (!v8_is_pointer(function->scope) ||
        !step_read(step, room->words, V8_SCOPE_POSITIONS, function->scope - V8_POINTER_TAG) ||
        !v8_loaded_is(step, layout->scope_type, &room->scope_map))
        return false;

    uint64_t flags = room->words[V8_SCOPE_FLAGS / ARCH_WORD];
    uint64_t count = room->words[V8_SCOPE_LOCAL_COUNT / ARCH_WORD] >> V8_SMI_SHIFT;

    function->scope_flags = layout->has_fixed_positions ? (uint32_t)flags : flags >> V8_SMI_SHIFT;
    count += count < V8_SCOPE_NAME_LIMIT ? count : 1;
    count += !!(function->scope_flags & V8_SCOPE_HAS_CLASS_VARIABLE);
    function->scope_tail = layout->scope_variables + count * ARCH_WORD;

    uint64_t name = v8_field(step, function->scope, function->scope_tail);
    if ((function->scope_flags & V8_SCOPE_HAS_NAME) && v8_is_pointer(name))
        function->stamp ^= (uint32_t)hash_mix(0, v8_field(step, name, V8_STRING_HASH));
    return true;
}

/*
 * Fills in the room's function. Its script's number and its own number in that script tell it from
 * all others in an isolate. Its name's hash tells it from one that an earlier worker had at the
 * same address. None of these changes when the collector moves things.
 */
STEP_SUBROUTINE void v8_identify(struct step *step, uint64_t shared)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);
    struct v8_function *function = &room->function;
    const uint64_t size = V8_OBJECT_WORDS * ARCH_WORD;

    function->shared = shared;
    function->kind = V8_NO_FUNCTION;

    /* In old versions the object is a word shorter, and it may be the last in its page. */
    if (!v8_is_pointer(shared) ||
        !(step_read(step, room->words, size, shared - V8_POINTER_TAG) ||
          step_read(step, room->words, size - ARCH_WORD, shared - V8_POINTER_TAG)) ||
        !v8_loaded_is(step, layout->shared_type, &room->shared_map))
        return;

    function->kind = V8_NATIVE_FUNCTION;
    function->data = v8_loaded_field(step, V8_SHARED_DATA);
    function->scope = v8_loaded_field(step, layout->shared_scope);
    function->script = v8_loaded_field(step, layout->shared_script);

    /* Its number follows the flags. The two bytes after its three 16-bit counts can change. */
    uint64_t hash = hash_mix(0, v8_loaded_field(step, layout->shared_flags) >> 32);
    function->stamp = (uint32_t)hash_mix(hash, v8_loaded_field(step, layout->shared_length) << 16);
    if (!v8_identify_scope(step))
        return;

    function->kind = V8_SCRIPT_FUNCTION;
    function->stamp =
        (uint32_t)hash_mix(function->stamp, v8_field(step, function->script, V8_SCRIPT_ID));
}

/* Fills in the room's code from a Code object, provided that its instructions hold an address. */
STEP_SUBROUTINE bool v8_load_code(struct step *step, uint64_t object, uint64_t address)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);
    struct v8_code *code = &room->code;

    code->object = object;
    if (!v8_is_pointer(object) ||
        !step_read(step, room->words, V8_OBJECT_WORDS * ARCH_WORD, object - V8_POINTER_TAG))
        return false;

    uint64_t start = layout->code_start ? v8_loaded_field(step, layout->code_start)
                                        : object - V8_POINTER_TAG + layout->stream_header;
    code->size = (uint32_t)v8_loaded_field(step, layout->code_size);
    if (address - start >= code->size)
        return false;

    code->start = start;
    code->kind = v8_loaded_field(step, layout->code_flags) & V8_CODE_KIND_MASK;
    code->data = v8_loaded_field(step, layout->code_data);
    return true;
}

/* The Code object for the instructions that follow a header. */
UNWIND_INLINE uint64_t v8_code_by_header(struct step *step, uint64_t header)
{
    return v8_layout_of(step)->code_start ? v8_read(step, header + V8_STREAM_CODE)
                                          : header + V8_POINTER_TAG;
}

/* The Code object that a call of the frame's closure would run now, or 0. */
UNWIND_INLINE uint64_t v8_code_by_closure(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    struct v8_room *room = v8_room_of(step);

    if (!layout->has_dispatch_table)
        return v8_field(step, room->closure, layout->function_code);

    if (!room->dispatch_table && layout->builtins.dispatch_table) {
        uint64_t root = step_register(step, V8_ROOT_REGISTER);

        room->dispatch_table = root ? v8_read(step, root + layout->builtins.dispatch_table) : 0;
    }
    if (!room->dispatch_table)
        return 0;

    /* An entry is two words. The second has the pointer, above the number of parameters. */
    uint64_t index = (uint32_t)v8_field(step, room->closure, layout->function_code) >> 8;
    return v8_read(step, room->dispatch_table + (2 * index + 1) * ARCH_WORD) >> 16 | V8_POINTER_TAG;
}

/*
 * Of the places in the room's block where a header could be, returns how many there are up to the
 * last that holds a pointer. It has no branches, since the verifier would follow each of them. Nor
 * does it mask with all ones or none, which the verifier of Linux 6.12 takes as a branch.
 */
UNWIND_INLINE uint64_t v8_count_to_last_pointer(struct step *step, uint64_t first, uint64_t limit)
{
    const uint64_t stride = V8_CODE_ALIGNMENT / ARCH_WORD;
    uint64_t found = 0;

    UNWIND_OPAQUE(first);
    const uint64_t *words = &v8_room_of(step)->words[first % stride];

    V8_UNROLLED
    for (uint64_t i = 0; i < V8_SEARCH_BLOCK_SIZE / V8_CODE_ALIGNMENT; i++) {
        uint64_t flaws = (words[i * stride] & 0xffff000000000007) ^ V8_POINTER_TAG;
        uint64_t below = flaws - 1;

        UNWIND_OPAQUE(below);
        uint64_t one_if_pointer = (below & ~flaws & (i - limit)) >> 63;
        UNWIND_OPAQUE(one_if_pointer);
        found += (i + 1 - found) * one_if_pointer;
    }
    return found;
}

/* Moves the search down to the next word that may be a header's map, or else past one block. */
STEP_LOOP_BODY(v8_search_block)
{
    struct v8_room *room = v8_room_of(step);

    if (!step_read(step, room->words, V8_SEARCH_BLOCK_SIZE,
                   room->search & ~(V8_SEARCH_BLOCK_SIZE - 1ULL)))
        return true;

    uint64_t limit = room->search % V8_SEARCH_BLOCK_SIZE / V8_CODE_ALIGNMENT + 1;
    uint64_t count = v8_count_to_last_pointer(step, room->search / ARCH_WORD, limit);

    room->search -= (limit - count) * V8_CODE_ALIGNMENT;
    if (count == 0)
        return false;

    uint64_t map = v8_read(step, room->search);
    if ((uint16_t)v8_field(step, map, V8_MAP_TYPE) == v8_layout_of(step)->stream_type) {
        room->header = room->search;
        return true;
    }

    room->search -= V8_CODE_ALIGNMENT;
    return false;
}

/* The Code object of the nearest header below an address, or 0. */
UNWIND_INLINE uint64_t v8_search_for_code(struct step *step, uint64_t address)
{
    struct v8_room *room = v8_room_of(step);

    room->search = (address & ~(V8_CODE_ALIGNMENT - 1ULL)) - v8_layout_of(step)->stream_header;
    room->header = 0;
    STEP_LOOP(step, v8_search_block, V8_SEARCH_BLOCK_LIMIT);
    return room->header ? v8_code_by_header(step, room->header) : 0;
}

/* Whether the room's code is Maglev's or TurboFan's. */
UNWIND_INLINE bool v8_code_is_optimized(struct step *step)
{
    return v8_room_of(step)->code.kind - v8_layout_of(step)->baseline_kind - 1 < 2;
}

/* Of the room's optimized code. It is 0 if the code has no DeoptimizationData. */
UNWIND_INLINE uint64_t v8_optimized_element(struct step *step, uint64_t index)
{
    uint64_t data = v8_room_of(step)->code.data;

    if (v8_field(step, data, V8_ARRAY_LENGTH) >> V8_SMI_SHIFT <= index)
        return 0;
    return v8_element(step, data, index);
}

UNWIND_INLINE uint64_t v8_optimized_shared(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    uint64_t shared = v8_optimized_element(step, layout->shared_index);

    return layout->has_shared_wrapper ? v8_field(step, shared, ARCH_WORD) : shared;
}

/* Tells the room's code from any other that its function has had at the same address. */
UNWIND_INLINE uint64_t v8_code_key(struct step *step)
{
    uint64_t number = 0;

    if (v8_code_is_optimized(step))
        number = v8_optimized_element(step, v8_layout_of(step)->optimization_id_index);
    return v8_key_pack((number >> V8_SMI_SHIFT) * 2 + v8_code_is_optimized(step),
                       v8_room_of(step)->code.start);
}

/* With --interpreted-frames-native-stack, an InterpreterData stands where the bytecode would. */
UNWIND_INLINE uint64_t v8_unwrap_bytecode(struct step *step, uint64_t data)
{
    if (v8_type_of(step, data) == v8_layout_of(step)->interpreter_data_type)
        return v8_field(step, data, V8_INTERPRETER_DATA_BYTECODE);
    return data;
}

/* The bytecode of the room's function. Once that has baseline code, the code holds it. */
UNWIND_INLINE uint64_t v8_function_bytecode(struct step *step)
{
    const struct v8_layout *layout = v8_layout_of(step);
    uint64_t data = v8_room_of(step)->function.data;

    if (v8_type_of(step, data) == layout->code_type)
        data = v8_field(step, data, layout->code_data);
    return v8_unwrap_bytecode(step, data);
}
