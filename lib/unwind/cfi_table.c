#include "lib/unwind/cfi_table.h"

#include <dwarf.h>

#define HEADER_ENTRY_SIZE 8

/* A CIE or an FDE. */
struct record {
    struct cursor body;
    bool is_cie;
    uint64_t cie_offset;
};

static uint64_t offset_of(const struct cfi_section *section, const struct cursor *cursor)
{
    return (uint64_t)(cursor->next - section->bytes.next);
}

static uint64_t read_number(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int64_t)cursor_value(cursor, int32_t);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int64_t)cursor_value(cursor, int16_t);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cursor,
                          uint8_t encoding)
{
    uint64_t place = section->address + offset_of(section, cursor);
    uint64_t value = read_number(cursor, encoding);

    switch (encoding & 0xf0) {
    case DW_EH_PE_absptr:
        return value;
    case DW_EH_PE_pcrel:
        return place + value;
    case DW_EH_PE_datarel:
        return section->address + value;
    default:
        cursor_fail(cursor);
        return 0;
    }
}

static int read_record(const struct cfi_section *section, struct cursor *cursor,
                       struct record *record)
{
    uint64_t length = cursor_u32(cursor);
    bool is_wide = length == UINT32_MAX;

    if (is_wide)
        length = cursor_u64(cursor);
    record->body = cursor_split(cursor, length);

    uint64_t place = offset_of(section, &record->body);
    bool has_wide_id = is_wide && section->is_debug_frame;
    uint64_t id = has_wide_id ? cursor_u64(&record->body) : cursor_u32(&record->body);

    if (section->is_debug_frame) {
        record->is_cie = id == (has_wide_id ? UINT64_MAX : UINT32_MAX);
        record->cie_offset = id;
    } else {
        record->is_cie = id == 0;
        record->cie_offset = place - id;
    }
    return record->body.failed ? -EBADMSG : 0;
}

static void read_augmentation(const char *letters, struct cursor *data,
                              struct cfi_function *function)
{
    for (; *letters && !data->failed; letters++) {
        if (*letters == 'R') {
            function->pointer_encoding = cursor_u8(data);
        } else if (*letters == 'P') {
            uint8_t encoding = cursor_u8(data);
            read_number(data, encoding);
        } else if (*letters == 'L') {
            cursor_u8(data);
        } else if (*letters == 'S') {
            function->is_signal_frame = true;
        } else {
            cursor_fail(data);
        }
    }
}

static int read_cie(const struct cfi_section *section, uint64_t offset,
                    struct cfi_function *function, bool *has_augmentation)
{
    struct cursor cursor = cursor_at(section->bytes, offset);
    struct record record;
    if (read_record(section, &cursor, &record) || !record.is_cie)
        return -EBADMSG;

    struct cursor *body = &record.body;
    uint8_t version = cursor_u8(body);
    const char *augmentation = cursor_string(body);
    if (version == 4)
        cursor_take(body, 2); /* The sizes of an address and a segment selector. */

    function->code_alignment = cursor_uleb(body);
    function->data_alignment = cursor_sleb(body);
    function->return_column = version == 1 ? cursor_u8(body) : cursor_uleb(body);

    *has_augmentation = augmentation[0] == 'z';
    struct cursor data = cursor_split(body, *has_augmentation ? cursor_uleb(body) : 0);
    read_augmentation(augmentation + *has_augmentation, &data, function);

    function->initial_instructions = *body;
    return data.failed || version < 1 || version > 4 ? -EBADMSG : 0;
}

static int read_fde(const struct cfi_section *section, struct record *record,
                    struct cfi_function *function)
{
    struct cursor *body = &record->body;
    bool has_augmentation;

    *function = (struct cfi_function){.section = section};
    if (record->is_cie || read_cie(section, record->cie_offset, function, &has_augmentation))
        return -EBADMSG;

    function->begin = cfi_read_pointer(section, body, function->pointer_encoding);
    function->end = function->begin + read_number(body, function->pointer_encoding);
    if (has_augmentation)
        cursor_take(body, cursor_uleb(body));

    function->instructions = *body;
    return body->failed || function->end < function->begin ? -EBADMSG : 0;
}

static int compare_entries(const void *left, const void *right)
{
    return COMPARE(((const struct cfi_entry *)left)->begin,
                   ((const struct cfi_entry *)right)->begin);
}

static void index_section(struct cfi_table *table)
{
    struct cursor cursor = table->section.bytes;

    while (cursor.left > 0 && table->entries.count < CFI_FUNCTION_LIMIT) {
        uint64_t offset = offset_of(&table->section, &cursor);
        struct record record;
        struct cfi_function function;

        if (read_record(&table->section, &cursor, &record))
            break;

        /* A linker that drops a function leaves its FDE behind, at address 0. */
        if (read_fde(&table->section, &record, &function) == 0 && function.begin != 0 &&
            function.end > function.begin)
            vector_push(&table->entries, (struct cfi_entry){function.begin, offset});
    }

    vector_sort(&table->entries, compare_entries);
    table->count = table->entries.count;
}

/* Returns the address of .eh_frame, or 0, and sets `*entries` to the table if it is usable. */
static uint64_t read_header(const struct cfi_section *header, struct cursor *entries)
{
    struct cursor cursor = header->bytes;
    uint8_t version = cursor_u8(&cursor);
    uint8_t target_encoding = cursor_u8(&cursor);
    uint8_t count_encoding = cursor_u8(&cursor);
    uint8_t entry_encoding = cursor_u8(&cursor);
    uint64_t target = cfi_read_pointer(header, &cursor, target_encoding);

    *entries = cursor_over(NULL, 0);
    if (cursor.failed || version != 1)
        return 0;

    uint64_t count = read_number(&cursor, count_encoding);
    if (entry_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) && count <= CFI_FUNCTION_LIMIT)
        *entries = cursor_split(&cursor, count * HEADER_ENTRY_SIZE);
    return target;
}

uint64_t cfi_header_target(const struct cfi_section *header)
{
    struct cursor entries;

    return read_header(header, &entries);
}

void cfi_table_init_from_header(struct cfi_table *table, const struct cfi_section *section,
                                const struct cfi_section *header)
{
    *table = (struct cfi_table){.section = *section};

    if (header) {
        read_header(header, &table->header_entries);
        table->header_address = header->address;
        table->count = table->header_entries.left / HEADER_ENTRY_SIZE;
    }
}

void cfi_table_init(struct cfi_table *table, const struct cfi_section *section,
                    const struct cfi_section *header)
{
    cfi_table_init_from_header(table, section, header);
    if (table->count == 0)
        index_section(table);
}

void cfi_table_deinit(struct cfi_table *table)
{
    vector_deinit(&table->entries);
}

static struct cfi_entry entry_at(const struct cfi_table *table, size_t index)
{
    if (table->entries.items)
        return table->entries.items[index];

    struct cursor cursor = cursor_at(table->header_entries, index * HEADER_ENTRY_SIZE);
    uint64_t begin = table->header_address + read_number(&cursor, DW_EH_PE_sdata4);
    uint64_t record = table->header_address + read_number(&cursor, DW_EH_PE_sdata4);
    return (struct cfi_entry){begin, record - table->section.address};
}

uint64_t cfi_table_begin(const struct cfi_table *table, size_t index)
{
    return entry_at(table, index).begin;
}

size_t cfi_table_search(const struct cfi_table *table, uint64_t address)
{
    size_t index = 0;

    for (size_t left = table->count; left > 1; left -= left / 2) {
        if (cfi_table_begin(table, index + left / 2) <= address)
            index += left / 2;
    }
    return index;
}

int cfi_table_get(const struct cfi_table *table, size_t index, struct cfi_function *function)
{
    struct cursor cursor = cursor_at(table->section.bytes, entry_at(table, index).offset);
    struct record record;

    int error = read_record(&table->section, &cursor, &record);
    return error ? error : read_fde(&table->section, &record, function);
}

int cfi_table_find(const struct cfi_table *table, uint64_t address, struct cfi_function *function)
{
    if (table->count == 0 || cfi_table_get(table, cfi_table_search(table, address), function))
        return -ENOENT;
    return address >= function->begin && address < function->end ? 0 : -ENOENT;
}
