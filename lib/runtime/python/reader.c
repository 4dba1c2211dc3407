/* Recognises CPython by its symbols. */
#include "lib/object/symbols.h"
#include "lib/runtime/python/code.h"
#include "lib/runtime/python/facts.h"
#include "lib/runtime/python/versions.h"

#define FINAL_RELEASE(minor) (3U << 24 | (minor) << 16 | 0xf0)
/* Stands for every version that is too old to tell apart. */
#define PYTHON_VERSION_OLD 1
#define COLD_CANDIDATE_LIMIT 16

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

struct cold_candidate {
    struct python_range range;
    unsigned jumps;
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

/* The middle of a function has a frame already, where its start has only a return address. */
static bool starts_with_frame(const struct cfi_function *function)
{
    struct cfi_rows rows;

    cfi_rows_init(&rows, function);
    return cfi_rows_next(&rows) > 0 &&
           (rows.row.cfa_register != ARCH_SP || rows.row.cfa_offset != ARCH_WORD);
}

static void count_jump(struct cold_candidate *candidates, const struct cfi_function *function)
{
    for (size_t i = 0; i < COLD_CANDIDATE_LIMIT; i++) {
        if (candidates[i].jumps == 0 || candidates[i].range.begin == function->begin) {
            candidates[i] =
                (struct cold_candidate){{function->begin, function->end}, candidates[i].jumps + 1};
            return;
        }
    }
}

/*
 * Stripped, the cold part has no name, but it is where most of the loop's far jumps go. Bytes that
 * only look like a jump seldom lead into a function, and never mostly into the same one.
 */
static struct python_range find_cold_loop(const struct unwind_source *source,
                                          const struct symbol *loop)
{
    struct cursor code = object_bytes_at(source->object, loop->address);
    struct cold_candidate candidates[COLD_CANDIDATE_LIMIT] = {0};
    struct cold_candidate best = {0};

    for (size_t i = 0; i + 6 <= MINIMUM(code.left, (size_t)loop->size); i++) {
        struct cursor jump = cursor_at(code, i);
        bool is_conditional_jump = (cursor_u16(&jump) & 0xf0ff) == 0x800f;
        uint64_t target = loop->address + i + 6 + (uint64_t)(int64_t)cursor_value(&jump, int32_t);
        struct cfi_function function;

        if (is_conditional_jump && target - loop->address >= loop->size &&
            cfi_table_find(&source->eh_frame, target, &function) == 0 &&
            starts_with_frame(&function))
            count_jump(candidates, &function);
    }

    for (size_t i = 0; i < COLD_CANDIDATE_LIMIT; i++) {
        if (candidates[i].jumps > best.jumps)
            best = candidates[i];
    }
    return best.range;
}

static struct python_range range_of(const struct symbol *symbol, uint64_t shift)
{
    return (struct python_range){symbol->address + shift, symbol->address + symbol->size + shift};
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

/* `code` begins with the eval loop. */
static void find_places(const struct unwind_source *source, const struct symbol *marks,
                        struct cursor code, struct python_facts *facts)
{
    const struct symbol *loop = &marks[MARK_LOOP];
    uint64_t shift = (uint64_t)(code.next - source->object->image.next) - loop->address;
    struct python_range cold = find_cold_loop(source, loop);

    facts->runtime = marks[MARK_RUNTIME].address + shift;
    facts->code_type = marks[MARK_CODE_TYPE].address + shift;
    facts->loop = range_of(loop, shift);
    facts->wrapper = range_of(&marks[MARK_ANY_LOOP], shift);
    facts->jit_entry = range_of(&marks[MARK_JIT_ENTRY], shift);
    facts->cold_loop = (struct python_range){cold.begin + shift, cold.end + shift};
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
    struct cursor code = object_bytes_at(object, marks[MARK_LOOP].address);
    if (marks[MARK_LOOP].address && code.left > 0 && marks[MARK_RUNTIME].address &&
        marks[MARK_CODE_TYPE].address) {
        result->is_walkable =
            python_layout_for(version, object_bytes_at(object, marks[MARK_RUNTIME].address),
                              &facts.layout, &is_free_threaded);
        find_places(source, marks, code, &facts);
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
