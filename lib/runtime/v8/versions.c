#include "lib/runtime/v8/versions.h"

#include <stdio.h>

#include "lib/object/symbols.h"

/* What V8 does not export, in each version that a line of Node.js has. */
struct release {
    int node;
    int major;
    int minor;
    struct v8_facts facts;
};

/* What Node.js 24 and later have in common. */
#define SINCE_24 \
    .layout.function_code = 24, .layout.has_dispatch_table = true, \
    .layout.has_fixed_positions = true, .layout.has_shared_wrapper = true, .layout.code_data = 8, \
    .builtin_place_size = 12, .has_builtin_lookup = true, .script_url = 112, \
    .bytecode_positions = 24, .code_positions = 16

static const struct release releases[] = {
    {18,
     10,
     2,
     {.layout = {.function_code = 48,
                 .code_data = 16,
                 .regexp_kind = 3,
                 .stream_header = 128,
                 .optimization_id_index = 5,
                 .shared_index = 6},
      .builtin_place_size = 28,
      .script_url = 104,
      .bytecode_positions = 32,
      .code_positions = 24,
      .literals_index = 2}},
    {20,
     11,
     3,
     {.layout = {.function_code = 48,
                 .code_start = 40,
                 .code_flags = 48,
                 .code_size = 56,
                 .code_data = 16,
                 .regexp_kind = 3},
      .builtin_place_size = 32,
      .script_url = 112,
      .bytecode_positions = 32,
      .code_positions = 24}},
    {22,
     12,
     4,
     {.layout = {.function_code = 24, .code_data = 8, .regexp_kind = 3},
      .builtin_place_size = 12,
      .has_builtin_lookup = true,
      .script_url = 112,
      .bytecode_positions = 24,
      .code_positions = 16}},
    {24, 13, 6, {SINCE_24, .layout.regexp_kind = 3, .has_bare_maglev = true}},
    {25, 14, 1, {SINCE_24, .layout.regexp_kind = 3, .has_position_flags = true}},
    {26, 14, 6, {SINCE_24, .layout.regexp_kind = 4, .has_position_flags = true}},
};

/* A member that must end up set. Any of these constants gives it, and the last that exists wins. */
struct exported_member {
    size_t offset;
    const char *names[3];
};

#define MEMBER(name) offsetof(struct v8_facts, name)

static const struct exported_member exported_members[] = {
    {MEMBER(layout.wasm_frame), {"frametype_WasmFrame"}},
    {MEMBER(layout.entry_frame), {"frametype_EntryFrame"}},
    {MEMBER(layout.construct_entry_frame), {"frametype_ConstructEntryFrame"}},
    {MEMBER(layout.stub_frame), {"frametype_StubFrame"}},
    {MEMBER(layout.shared_type), {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {MEMBER(layout.scope_type), {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {MEMBER(layout.bytecode_type), {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {MEMBER(layout.interpreter_data_type), {"type_InterpreterData__INTERPRETER_DATA_TYPE"}},
    {MEMBER(layout.code_type), {"type_Code__CODE_TYPE"}},
    {MEMBER(layout.stream_type),
     {"type_Code__CODE_TYPE", "type_InstructionStream__INSTRUCTION_STREAM_TYPE"}},
    {MEMBER(layout.function_shared), {"class_JSFunction__shared__SharedFunctionInfo"}},
    {MEMBER(layout.shared_scope),
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {MEMBER(layout.shared_script),
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
    {MEMBER(layout.shared_length), {"class_SharedFunctionInfo__length__uint16_t"}},
    {MEMBER(layout.shared_flags), {"class_SharedFunctionInfo__flags__int"}},
    {MEMBER(layout.scope_variables), {"scopeinfo_idx_first_vars"}},
    {MEMBER(layout.bytecode_data), {"class_BytecodeArray__data__uintptr_t"}},
    {MEMBER(layout.stream_header), {"class_InstructionStream__instruction_start__uintptr_t"}},
    {MEMBER(layout.code_size), {"class_Code__instruction_size__int"}},
    {MEMBER(layout.code_flags), {"class_Code__flags__uint32_t"}},
    {MEMBER(layout.baseline_kind), {"CodeKindBaseline"}},
    {MEMBER(layout.optimization_id_index), {"DeoptimizationDataOptimizationIdIndex"}},
    {MEMBER(layout.shared_index),
     {"DeoptimizationDataSharedFunctionInfoIndex",
      "DeoptimizationDataWrappedSharedFunctionInfoIndex"}},
    {MEMBER(literals_index), {"DeoptimizationDataLiteralArrayIndex"}},
    {MEMBER(script_type), {"type_Script__SCRIPT_TYPE"}},
};

/* What layout.h takes for granted. Pointer compression, which V8's sandbox needs, fails the first.
 */
static const struct {
    const char *name;
    int value;
} assumptions[] = {
    {"TaggedSize", 8},
    {"SmiShiftSize", V8_SMI_SHIFT - 1},
    {"HeapObjectTag", V8_POINTER_TAG},
    {"FirstNonstringType", V8_STRING_TYPE_LIMIT},
    {"class_Map__instance_type__uint16_t", V8_MAP_TYPE},
    {"class_FixedArrayBase__length__SMI", V8_ARRAY_LENGTH},
    {"class_FixedArray__data__uintptr_t", V8_ARRAY_DATA},
    {"class_String__length__int32_t", V8_STRING_LENGTH},
    {"class_SeqOneByteString__chars__char", V8_STRING_DATA},
    {"class_Script__source__Object", V8_SCRIPT_SOURCE},
    {"class_Script__name__Object", V8_SCRIPT_NAME},
    {"off_fp_context", V8_FRAME_MARKER},
    {"off_fp_function", V8_FRAME_FUNCTION},
    {"off_fp_bytecode_array", V8_FRAME_BYTECODE},
    {"off_fp_bytecode_offset", V8_FRAME_BYTECODE_OFFSET},
};

static const char *const wasm_frame_names[] = {
    "frametype_WasmFrame",       "frametype_WasmToJsFrame", "frametype_JsToWasmFrame",
    "frametype_CWasmEntryFrame", "frametype_WasmExitFrame",
};

/* Leaves the value alone if there is no such symbol. */
static bool read_int(const struct object *object, const char *name, int *value)
{
    struct symbol symbol = {0};

    symbols_find_by_name(object, &name, 1, &symbol);
    if (!symbol.address)
        return false;

    struct cursor bytes = object_bytes_at(object, symbol.address);
    *value = cursor_value(&bytes, int32_t);
    return true;
}

static bool read_constant(const struct object *object, const char *name, int *value)
{
    char symbol[128];

    snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
    return read_int(object, symbol, value);
}

static bool meets_assumptions(const struct object *object)
{
    for (size_t i = 0; i < ARRAY_SIZE(assumptions); i++) {
        int value;

        if (!read_constant(object, assumptions[i].name, &value) || value != assumptions[i].value)
            return false;
    }
    return true;
}

static bool read_member(const struct object *object, const struct exported_member *member,
                        struct v8_facts *facts)
{
    uint16_t *place = (uint16_t *)((char *)facts + member->offset);
    int value = *place;

    for (size_t i = 0; i < ARRAY_SIZE(member->names) && member->names[i]; i++)
        read_constant(object, member->names[i], &value);

    *place = (uint16_t)value;
    return value > 0 && value <= UINT16_MAX;
}

static bool read_members(const struct object *object, struct v8_facts *facts)
{
    struct v8_layout *layout = &facts->layout;
    int value;

    for (size_t i = 0; i < ARRAY_SIZE(exported_members); i++) {
        if (!read_member(object, &exported_members[i], facts))
            return false;
    }

    for (size_t i = 0; i < ARRAY_SIZE(wasm_frame_names); i++) {
        if (read_constant(object, wasm_frame_names[i], &value) && value > 0 && value < 64)
            layout->wasm_frames |= 1ULL << value;
    }

    if (read_constant(object, "class_Code__instruction_start__Address", &value))
        layout->code_start = (uint16_t)value;

    /* V8 exports it as an index among the words after the map. */
    layout->scope_variables = (uint16_t)((layout->scope_variables + 1) * sizeof(uint64_t));
    return true;
}

bool v8_find_layout(const struct object *object, struct v8_facts *facts, char *version)
{
    int major = 0;
    int minor = 0;

    read_int(object, "_ZN2v88internal7Version6major_E", &major);
    read_int(object, "_ZN2v88internal7Version6minor_E", &minor);
    snprintf(version, RUNTIME_VERSION_SIZE, "V8 %d.%d", major, minor);

    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        if (releases[i].major != major || releases[i].minor != minor)
            continue;

        *facts = releases[i].facts;
        snprintf(version, RUNTIME_VERSION_SIZE, "%d", releases[i].node);
        return meets_assumptions(object) && read_members(object, facts);
    }
    return false;
}
