#include "lib/runtime/hotspot/methods.h"

#include <ctype.h>

#define HAS_LINE_TABLE 1
#define LONG_ROW 0xff
/* A method has at most 65,535 rows, of up to 7 bytes. */
#define LINE_TABLE_LIMIT (512U << 10)

#define LAMBDA_SUFFIX "$$Lambda"
#define HIDDEN_CLASS_SUFFIX "+0x"

/* The JVM numbers lambdas' classes as it makes them, and adds an address to any hidden class. */
void hotspot_tidy_class_name(struct buffer *name)
{
    char *text = buffer_text(name);
    char *end = strrchr(text, HIDDEN_CLASS_SUFFIX[0]);

    if (end && strncmp(end, HIDDEN_CLASS_SUFFIX, strlen(HIDDEN_CLASS_SUFFIX)) == 0)
        *end = '\0';

    end = strrchr(text, '$');
    if (end && isdigit((unsigned char)end[1]) && (size_t)(end - text) >= strlen(LAMBDA_SUFFIX) &&
        strncmp(end - strlen(LAMBDA_SUFFIX), LAMBDA_SUFFIX, strlen(LAMBDA_SUFFIX)) == 0)
        *end = '\0';

    name->count = strlen(text);
    for (char *slash = text; (slash = strchr(slash, '/'));)
        *slash = '.';
}

static uint32_t take_signed(const struct jvm *jvm, struct cursor *bytes)
{
    uint32_t number = jvm_take_number(jvm, bytes);

    return number >> 1 ^ -(number & 1);
}

static int compare_rows(const void *left, const void *right)
{
    return COMPARE(((const struct runtime_line *)left)->position,
                   ((const struct runtime_line *)right)->position);
}

/* Each row gives the change in the bytecode's index and in the line, in one byte if they fit. */
static void take_lines(const struct jvm *jvm, struct cursor bytes,
                       struct runtime_function *function)
{
    uint32_t index = 0;
    uint32_t line = 0;

    for (uint8_t byte; (byte = cursor_u8(&bytes)) && function->lines.count <= UINT16_MAX;) {
        index += byte == LONG_ROW ? take_signed(jvm, &bytes) : byte >> 3U;
        line += byte == LONG_ROW ? take_signed(jvm, &bytes) : byte & 7U;
        vector_push(&function->lines, (struct runtime_line){(int32_t)index, line});
        function->first_line = MINIMUM(function->first_line ?: line, line);
    }
    vector_sort(&function->lines, compare_rows);
}

/* The table follows the bytecodes. */
static void read_lines(const struct jvm *jvm, uint64_t part, struct runtime_function *function)
{
    uint64_t begin = jvm->tables.values[JVM_CONSTANT_PART_SIZE] +
                     jvm_member(jvm, uint16_t, part, JVM_CONSTANT_PART_CODE_SIZE);
    uint64_t end = (uint64_t)jvm_member(jvm, uint32_t, part, JVM_CONSTANT_PART_WORDS) * ARCH_WORD;
    AUTO_BUFFER struct buffer table = {0};

    if ((jvm_member(jvm, uint16_t, part, JVM_CONSTANT_PART_FLAGS) & HAS_LINE_TABLE) &&
        begin < end &&
        remote_append(jvm->remote, &table, MINIMUM(end - begin, (uint64_t)LINE_TABLE_LIMIT),
                      part + begin))
        take_lines(jvm, cursor_over(table.items, table.count), function);
}

bool hotspot_read_method(const struct jvm *jvm, uint64_t address, struct runtime_function *function)
{
    uint64_t part = jvm_pointer(jvm, address, JVM_METHOD_CONSTANT_PART);
    uint64_t pool = jvm_pointer(jvm, part, JVM_CONSTANT_PART_POOL);
    uint64_t owner = jvm_pointer(jvm, pool, JVM_POOL_CLASS);

    if (!jvm_append_symbol(jvm, jvm_pointer(jvm, owner, JVM_CLASS_NAME), &function->name))
        return false;

    hotspot_tidy_class_name(&function->name);
    vector_push(&function->name, '.');
    if (!jvm_append_constant(jvm, pool, jvm_member(jvm, uint16_t, part, JVM_CONSTANT_PART_NAME),
                             &function->name))
        return false;

    uint16_t file = jvm->tables.has[JVM_POOL_FILE]
                        ? jvm_member(jvm, uint16_t, pool, JVM_POOL_FILE)
                        : jvm_member(jvm, uint16_t, owner, JVM_CLASS_FILE);
    jvm_append_constant(jvm, pool, file, &function->file);
    read_lines(jvm, part, function);
    return true;
}
