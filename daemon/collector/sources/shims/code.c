#include "daemon/collector/sources/shims/code.h"

#include "lib/base/clock.h"
#include "lib/runtime/python/state.h"

static void copy_string(struct python_string *string, struct cursor *parts,
                        const struct shim_code *code, size_t part)
{
    string->size = MINIMUM(code->sizes[part], (uint32_t)sizeof(string->characters));
    string->width = code->widths[part];
    cursor_read(parts, string->characters, string->size);
}

void shim_code_teach(struct functions *functions, const struct shim_code *code, uint64_t key,
                     uint64_t tenant)
{
    struct cursor parts = cursor_over(code + 1, 2 * (size_t)SHIM_STRING_LIMIT);
    struct python_code copy = {
        .first_line = code->first_line,
        .minor_version = (uint16_t)code->minor_version,
        .has_line_table = code->widths[SHIM_CODE_LINE_TABLE] != 0,
        .line_table_size = code->sizes[SHIM_CODE_LINE_TABLE],
    };
    copy_string(&copy.name, &parts, code, SHIM_CODE_NAME);
    copy_string(&copy.file, &parts, code, SHIM_CODE_FILE);

    struct function_record record = {0, key, tenant, SHIM_RUNTIME,
                                     (uint32_t)(sizeof(copy) + copy.line_table_size)};
    AUTO_BUFFER struct buffer bytes = {0};
    buffer_append_value(&bytes, record);
    buffer_append_value(&bytes, copy);
    buffer_append(&bytes, parts.next, copy.line_table_size);

    struct cursor added = cursor_over(bytes.items, bytes.count);
    functions_add(functions, &added, clock_now());
}
