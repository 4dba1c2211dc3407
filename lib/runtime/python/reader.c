/* Recognises CPython by its symbols. */
#include "lib/runtime/code.h"
#include "lib/runtime/python/code.h"
#include "lib/runtime/python/facts.h"
#include "lib/runtime/python/versions.h"

#define FINAL_RELEASE(minor) (3U << 24 | (minor) << 16 | 0xf0)
/* Stands for every version that is too old to tell apart. */
#define PYTHON_VERSION_OLD 1

enum mark {
    MARK_ANY_LOOP,
    MARK_LOOP,
    MARK_RUNTIME,
    MARK_CODE_TYPE,
    MARK_VERSION,
    MARK_SINCE_3_10,
    MARK_SINCE_3_9,
    MARK_SINCE_3_8,
    MARK_JIT_ENTRY,
    MARK_COUNT,
};

static const char *const mark_names[MARK_COUNT] = {
    [MARK_ANY_LOOP] = "PyEval_EvalFrameEx", [MARK_LOOP] = "_PyEval_EvalFrameDefault",
    [MARK_RUNTIME] = "_PyRuntime",          [MARK_CODE_TYPE] = "PyCode_Type",
    [MARK_VERSION] = "Py_Version",          [MARK_SINCE_3_10] = "PyIter_Send",
    [MARK_SINCE_3_9] = "PyCMethod_New",     [MARK_SINCE_3_8] = "PyConfig_InitPythonConfig",
    [MARK_JIT_ENTRY] = "_PyJIT_Entry",
};

/* A PY_VERSION_HEX. Before 3.11 it has no patch level. */
static uint32_t find_version(const struct object *object, const struct symbol *marks)
{
    struct cursor version = object_bytes_at(object, marks[MARK_VERSION].address);

    if (marks[MARK_VERSION].address)
        return MAXIMUM(cursor_u32(&version), (uint32_t)PYTHON_VERSION_OLD);
    if (marks[MARK_SINCE_3_10].address)
        return FINAL_RELEASE(10);
    if (marks[MARK_SINCE_3_9].address)
        return FINAL_RELEASE(9);
    return marks[MARK_SINCE_3_8].address ? FINAL_RELEASE(8) : PYTHON_VERSION_OLD;
}

static void describe_version(uint32_t version, bool is_free_threaded, char *text, size_t size)
{
    unsigned minor = version >> 16 & 0xff;

    if (version == PYTHON_VERSION_OLD)
        snprintf(text, size, "before 3.8");
    else if (minor < 11)
        snprintf(text, size, "3.%u", minor);
    else
        snprintf(text, size, "%u.%u.%u%s%s", version >> 24, minor, version >> 8 & 0xff,
                 is_free_threaded ? "t" : "", (version & 0xf0) == 0xf0 ? "" : " prerelease");
}

static void find_places(const struct unwind_source *source, const struct symbol *marks,
                        uint64_t shift, struct python_facts *facts)
{
    struct code_range loop = code_of_symbol(&marks[MARK_LOOP]);

    facts->runtime = marks[MARK_RUNTIME].address + shift;
    facts->runtime_size = marks[MARK_RUNTIME].size;
    facts->code_type = marks[MARK_CODE_TYPE].address + shift;
    facts->loop = code_range_moved(loop, shift);
    facts->wrapper = code_range_moved(code_of_symbol(&marks[MARK_ANY_LOOP]), shift);
    facts->jit_entry = code_range_moved(code_of_symbol(&marks[MARK_JIT_ENTRY]), shift);
    facts->cold_loop = code_range_moved(code_find_cold_part(source, loop), shift);
}

static bool recognise(const struct unwind_source *source, struct runtime_facts *result)
{
    const struct object *object = source->object;
    struct symbol marks[MARK_COUNT] = {0};
    struct python_facts facts = {0};
    bool is_free_threaded = false;

    symbols_find_by_name(object, mark_names, MARK_LOOP + 1, marks);
    if (!marks[MARK_ANY_LOOP].address && !marks[MARK_LOOP].address)
        return false;

    symbols_find_by_name(object, mark_names, MARK_COUNT, marks);
    uint32_t version = find_version(object, marks);
    uint64_t shift;
    if (code_find_shift(object, marks[MARK_LOOP].address, &shift) && marks[MARK_RUNTIME].address &&
        marks[MARK_CODE_TYPE].address) {
        result->is_walkable =
            python_layout_for(version, object_bytes_at(object, marks[MARK_RUNTIME].address),
                              &facts.layout, &is_free_threaded);
        find_places(source, marks, shift, &facts);
    }

    describe_version(version, is_free_threaded, result->version, sizeof(result->version));
    result->code_offset = facts.loop.begin;
    memcpy(result->detail, &facts, sizeof(facts));
    return true;
}

const struct runtime_reader python_reader = {
    .recognise = recognise,
    .decode = python_decode_code,
    /* CPython enters its eval loop through these. */
    .hidden_names = (const char *const[]){"_PyEval_EvalFrame", "PyEval_EvalFrameEx", NULL},
};
