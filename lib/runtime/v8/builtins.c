#include "lib/runtime/v8/builtins.h"

#include "lib/arch/v8.h"
#include "lib/object/symbols.h"
#include "lib/runtime/v8/search.h"

/* The blob of data begins with three hashes. */
#define BLOB_HEADER_SIZE 24
/* An entry of the sorted table has the offset at which a builtin ends, and its number. */
#define LOOKUP_ENTRY_SIZE 8
/* The interpreter's entry and the first use of the dispatch table are among the first builtins. */
#define EARLY_BUILTIN_LIMIT 256
#define EARLY_CODE_LIMIT (256U << 10)
#define OPERAND_SCALE_COUNT 3

enum mark {
    /* Exported up to Node.js 22, and local since. */
    MARK_BYTECODE_SIZES,

    /* Functions that are exported up to Node.js 22. */
    MARK_GET_CODE,
    MARK_GET_SIZE,
    MARK_GET_DATA,
    MARK_GET_NAME,

    /* Always local. */
    MARK_CODE,
    MARK_SIZE,
    MARK_DATA,
    MARK_INTERPRETER,
    MARK_COUNT,
};

static const char *const mark_names[MARK_COUNT] = {
    [MARK_BYTECODE_SIZES] = "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
    [MARK_GET_CODE] = "_ZN2v88internal23DefaultEmbeddedBlobCodeEv",
    [MARK_GET_SIZE] = "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv",
    [MARK_GET_DATA] = "_ZN2v88internal23DefaultEmbeddedBlobDataEv",
    [MARK_GET_NAME] = "_ZN2v88internal8Builtins4nameENS0_7BuiltinE",
    [MARK_CODE] = "v8_Default_embedded_blob_code_",
    [MARK_SIZE] = "v8_Default_embedded_blob_code_size_",
    [MARK_DATA] = "v8_Default_embedded_blob_data_",
    [MARK_INTERPRETER] = "Builtins_InterpreterEntryTrampoline",
};

static void find_local_marks(const struct object *object, struct symbol *marks)
{
    GElf_Shdr header;
    Elf_Scn *section = object_find_section(object, ".symtab", &header);
    Elf_Data *entries = section ? elf_getdata(section, NULL) : NULL;
    GElf_Sym entry;

    for (int i = 0; i < (int)SYMBOL_LIMIT && gelf_getsym(entries, i, &entry); i++) {
        const char *name = elf_strptr(object->elf, header.sh_link, entry.st_name);
        for (size_t mark = 0; name && mark < MARK_COUNT; mark++) {
            if (strcmp(name, mark_names[mark]) == 0)
                marks[mark] = (struct symbol){entry.st_value, name, (uint32_t)entry.st_size};
        }
    }
}

static uint64_t find_operand(const struct object *object, const struct symbol *getter,
                             bool *is_loaded)
{
    return v8_find_getter_operand(object_bytes_at(object, getter->address), getter->address,
                                  is_loaded);
}

/* The address that a function returns. */
static uint64_t call_getter(const struct object *object, const struct symbol *getter)
{
    bool is_loaded = false;
    uint64_t operand = find_operand(object, getter, &is_loaded);

    return is_loaded ? object_read_pointer(object, operand) : operand;
}

static void find_blob(const struct object *object, const struct symbol *marks,
                      struct v8_facts *facts)
{
    struct v8_builtins *builtins = &facts->layout.builtins;
    uint64_t size = marks[MARK_SIZE].address;
    uint64_t data = marks[MARK_DATA].address;
    bool is_loaded;

    builtins->code = marks[MARK_CODE].address;
    if (marks[MARK_GET_CODE].address && marks[MARK_GET_SIZE].address &&
        marks[MARK_GET_DATA].address) {
        builtins->code = call_getter(object, &marks[MARK_GET_CODE]);
        data = call_getter(object, &marks[MARK_GET_DATA]);
        size = find_operand(object, &marks[MARK_GET_SIZE], &is_loaded);
    }
    if (marks[MARK_GET_NAME].address)
        facts->builtin_names = find_operand(object, &marks[MARK_GET_NAME], &is_loaded);

    struct cursor bytes = object_bytes_at(object, size);
    builtins->size = size && data && builtins->code ? cursor_u32(&bytes) : 0;
    facts->builtin_places = data + BLOB_HEADER_SIZE;
}

static bool is_named_interpreter(const struct object *object, const struct v8_facts *facts,
                                 uint64_t number)
{
    uint64_t entry = facts->builtin_names + number * V8_BUILTIN_NAME_STRIDE;
    struct cursor name = object_bytes_at(object, object_read_pointer(object, entry));

    return strcmp(cursor_string(&name), "InterpreterEntryTrampoline") == 0;
}

/* Counts the builtins, whose padded sizes add up to the whole, and finds the interpreter's entry.
 */
static bool read_places(const struct object *object, uint64_t interpreter, struct v8_facts *facts)
{
    struct v8_builtins *builtins = &facts->layout.builtins;
    struct cursor places = object_bytes_at(object, facts->builtin_places);
    uint64_t total = 0;

    for (; total < builtins->size && builtins->count < V8_BUILTIN_LIMIT; builtins->count++) {
        struct cursor place = cursor_split(&places, facts->builtin_place_size);
        uint32_t offset = cursor_u32(&place);
        uint32_t size = cursor_u32(&place);

        total += (size / V8_CODE_ALIGNMENT + 1ULL) * V8_CODE_ALIGNMENT;
        if (builtins->interpreter_size > 0 || builtins->count >= EARLY_BUILTIN_LIMIT)
            continue;

        if (interpreter ? builtins->code + offset == interpreter
                        : is_named_interpreter(object, facts, builtins->count)) {
            builtins->interpreter_offset = offset;
            builtins->interpreter_size = size;
        }
    }
    return total == builtins->size && builtins->interpreter_size > 0;
}

static uint32_t find_dispatch_table(const struct object *object, const struct v8_builtins *builtins)
{
    struct cursor code = object_bytes_at(object, builtins->code);
    uint32_t offset = 0;

    for (uint32_t i = 0; i < MINIMUM(builtins->size, EARLY_CODE_LIMIT) && !offset; i++)
        offset = v8_match_dispatch(cursor_at(code, i));
    return offset;
}

bool v8_find_builtins(const struct object *object, struct v8_facts *facts)
{
    struct v8_builtins *builtins = &facts->layout.builtins;
    struct symbol marks[MARK_COUNT] = {0};

    symbols_find_by_name(object, mark_names, MARK_CODE, marks);
    find_local_marks(object, marks);
    facts->bytecode_sizes = marks[MARK_BYTECODE_SIZES].address;
    facts->bytecode_count = (uint16_t)(marks[MARK_BYTECODE_SIZES].size / OPERAND_SCALE_COUNT);

    find_blob(object, marks, facts);
    if (builtins->size == 0 && facts->has_builtin_lookup)
        v8_search_file(object, facts);
    if (!object_address_to_offset(object, builtins->code, &builtins->file_offset))
        builtins->size = 0;
    if (facts->builtin_place_size == 0 ||
        !read_places(object, marks[MARK_INTERPRETER].address, facts))
        return false;

    builtins->bounds = facts->builtin_places;
    builtins->bounds_stride = facts->builtin_place_size;
    if (facts->has_builtin_lookup) {
        builtins->bounds += (uint64_t)builtins->count * facts->builtin_place_size;
        builtins->bounds_stride = LOOKUP_ENTRY_SIZE;
    }

    builtins->is_stripped = !marks[MARK_INTERPRETER].address;
    if (facts->layout.has_dispatch_table)
        builtins->dispatch_table = find_dispatch_table(object, builtins);

    facts->shift = builtins->file_offset - builtins->code;
    return true;
}
