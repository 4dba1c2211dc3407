#include "lib/object/go_table.h"

#include "lib/arch/arch.h"

#define MAGIC_GO_1_18 0xfffffff0U
#define MAGIC_GO_1_20 0xfffffff1U

/* After the magic: two zeros, the size of the shortest instruction, and that of a pointer. */
#define HEADER ((uint64_t)ARCH_WORD << 24 | ARCH_SHORTEST_INSTRUCTION << 16)

#define INLINE_INDEX_TABLE 2
#define INLINE_TREE_DATA 3
#define NO_DATA UINT32_MAX

/* Offsets in the runtime's moduledata. */
#define MODULE_NAMES 8
#define MODULE_TEXT 176
#define MODULE_FUNCTION_DATA_GO_1_18 304
#define MODULE_FUNCTION_DATA_GO_1_20 320

struct header {
    uint64_t signature;
    uint64_t function_count;
    uint64_t file_count;
    uint64_t text;
    uint64_t names;
    uint64_t units;
    uint64_t files;
    uint64_t values;
    uint64_t functions;
};

static bool is_signature(uint64_t word)
{
    return word == (HEADER << 32 | MAGIC_GO_1_18) || word == (HEADER << 32 | MAGIC_GO_1_20);
}

/* An external linker may merge the table into a section of another name. */
static struct cursor find_header(const struct object *object, uint64_t *address)
{
    static const char *const sections[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    GElf_Shdr marker;

    if (!object_find_section(object, ".go.buildinfo", &marker))
        return cursor_over(NULL, 0);

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        struct cursor bytes = object_section_bytes(object, sections[i], address);

        for (struct cursor start = bytes; bytes.left > 0;
             start = bytes, *address += sizeof(uint64_t)) {
            if (is_signature(cursor_u64(&bytes)))
                return start;
        }
    }
    return cursor_over(NULL, 0);
}

/* The runtime's moduledata begins with pointers to the header and to its names. */
static uint64_t find_module(const struct object *object, uint64_t header, uint64_t names)
{
    static const char *const sections[] = {".go.module", ".noptrdata"};
    uint64_t address = object_find_relocation_to(object, header);

    if (address && object_read_pointer(object, address + MODULE_NAMES) == names)
        return address;

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        struct cursor bytes = object_section_bytes(object, sections[i], &address);

        for (; bytes.left > 0; address += sizeof(uint64_t)) {
            if (cursor_u64(&bytes) == header &&
                object_read_pointer(object, address + MODULE_NAMES) == names)
                return address;
        }
    }
    return 0;
}

void go_table_init(struct go_table *table, const struct object *object)
{
    uint64_t address = 0;
    struct cursor bytes = find_header(object, &address);
    struct cursor start = bytes;
    struct header header = cursor_value(&start, struct header);

    *table = (struct go_table){0};
    uint64_t module = start.failed ? 0 : find_module(object, address, address + header.names);
    if (module == 0)
        return;

    table->has_start_lines = (uint32_t)header.signature == MAGIC_GO_1_20;
    table->names = cursor_at(bytes, header.names);
    table->units = cursor_at(bytes, header.units);
    table->files = cursor_at(bytes, header.files);
    table->values = cursor_at(bytes, header.values);
    table->functions = cursor_at(bytes, header.functions);
    table->text = object_read_pointer(object, module + MODULE_TEXT);

    module += table->has_start_lines ? MODULE_FUNCTION_DATA_GO_1_20 : MODULE_FUNCTION_DATA_GO_1_18;
    table->function_data = object_bytes_at(object, object_read_pointer(object, module));
    if (table->text && header.function_count < table->functions.left / sizeof(uint64_t))
        table->function_count = header.function_count;
}

static uint32_t word_at(struct cursor bytes, uint64_t index)
{
    bytes = cursor_at(bytes, index * sizeof(uint32_t));
    return cursor_u32(&bytes);
}

/* NULL unless a string begins there. */
static const char *string_at(struct cursor bytes, uint64_t offset)
{
    bytes = cursor_at(bytes, offset > 0 ? offset - 1 : 0);
    if (offset > 0 && cursor_u8(&bytes) != 0)
        return NULL;

    const char *text = cursor_string(&bytes);
    return *text ? text : NULL;
}

/* The table is pairs of a function's entry and its record, and then the end of the last. */
size_t go_table_search(const struct go_table *table, uint64_t address)
{
    size_t index = 0;

    for (size_t left = table->function_count; left > 1; left -= left / 2) {
        if (table->text + word_at(table->functions, 2 * (index + left / 2)) <= address)
            index += left / 2;
    }
    return index;
}

bool go_table_get(const struct go_table *table, size_t index, struct go_function *function)
{
    struct cursor record = cursor_at(table->functions, word_at(table->functions, 2 * index + 1));

    function->begin = table->text + cursor_u32(&record);
    function->end = table->text + word_at(table->functions, 2 * index + 2);
    function->name = string_at(table->names, cursor_u32(&record));
    cursor_take(&record, 2 * sizeof(uint32_t)); /* Arguments, and where defers return to. */
    function->frame_sizes = cursor_u32(&record);
    function->files = cursor_u32(&record);
    function->lines = cursor_u32(&record);

    uint32_t table_count = cursor_u32(&record);
    function->unit = cursor_u32(&record);
    function->start_line = table->has_start_lines ? cursor_u32(&record) : 0;

    /* An id for special functions, the flags, padding, and the number of data. */
    uint32_t bytes = cursor_u32(&record);
    function->flags = (uint8_t)(bytes >> 8);
    function->inline_indices =
        table_count > INLINE_INDEX_TABLE ? word_at(record, INLINE_INDEX_TABLE) : 0;
    function->inline_tree = bytes >> 24 > INLINE_TREE_DATA
                                ? word_at(record, (uint64_t)table_count + INLINE_TREE_DATA)
                                : NO_DATA;
    return index < table->function_count && function->name && !record.failed;
}

struct go_values go_values_at(const struct go_table *table, const struct go_function *function,
                              uint32_t offset)
{
    return (struct go_values){
        .value = -1,
        .end = function->begin,
        .bytes = offset ? cursor_at(table->values, offset) : cursor_over(NULL, 0),
    };
}

/* Pairs of a zigzag change in the value and a length. No change, after the first, ends the table.
 */
bool go_values_next(struct go_values *values)
{
    uint32_t change = (uint32_t)cursor_uleb(&values->bytes);

    if (change == 0 && values->has_begun)
        return false;

    values->has_begun = true;
    values->value = (int32_t)((uint32_t)values->value + ((change >> 1) ^ -(change & 1)));
    values->end += cursor_uleb(&values->bytes);
    return !values->bytes.failed;
}

int32_t go_table_value_at(const struct go_table *table, const struct go_function *function,
                          uint32_t offset, uint64_t address)
{
    struct go_values values = go_values_at(table, function, offset);

    while (go_values_next(&values)) {
        if (address < values.end)
            return values.value;
    }
    return -1;
}

static struct source_frame place_at(const struct go_table *table,
                                    const struct go_function *function, uint64_t address)
{
    int32_t file = go_table_value_at(table, function, function->files, address);
    int32_t line = go_table_value_at(table, function, function->lines, address);

    if (file < 0 || line < 0)
        return (struct source_frame){0};

    uint32_t name = word_at(table->units, (uint64_t)function->unit + (uint32_t)file);
    return (struct source_frame){.file = string_at(table->files, name), .line = (uint32_t)line};
}

/* Names the inlined function, and moves `*address` to an instruction that stands for its call. */
static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
                              int32_t index, struct source_frame *frame, uint64_t *address)
{
    uint64_t words = table->has_start_lines ? 4 : 5;
    uint64_t name_word = table->has_start_lines ? 1 : 3;
    struct cursor call = cursor_at(cursor_at(table->function_data, function->inline_tree),
                                   (uint32_t)index * words * sizeof(uint32_t));

    frame->name = string_at(table->names, word_at(call, name_word));
    frame->start_line = table->has_start_lines ? word_at(call, 3) : 0;
    *address = function->begin + word_at(call, name_word + 1);
    return call.left >= words * sizeof(uint32_t) && frame->name && *address < function->end &&
           go_table_value_at(table, function, function->inline_indices, *address) < index;
}

bool go_table_describe(const struct go_table *table, uint64_t address, struct source_frames *frames)
{
    struct go_function function;
    size_t first = frames->count;

    /* C code that the Go linker placed is listed too, but with no tables and no certain end. */
    if (!go_table_get(table, go_table_search(table, address), &function) ||
        address < function.begin ||
        go_table_value_at(table, &function, function.frame_sizes, address) < 0)
        return false;

    struct source_frame frame = place_at(table, &function, address);
    for (int32_t index;
         (index = go_table_value_at(table, &function, function.inline_indices, address)) >= 0;) {
        /* The line is some inlined function's, so without the tree it is better left out. */
        if (frames->count + 1 == SOURCE_FRAME_LIMIT ||
            !read_inlined_call(table, &function, index, &frame, &address)) {
            frames->count = first;
            frame = (struct source_frame){0};
            break;
        }
        vector_push(frames, frame);
        frame = place_at(table, &function, address);
    }

    frame.name = function.name;
    frame.start_line = function.start_line;
    vector_push(frames, frame);
    return true;
}
