#include "daemon/collector/stacks/functions.h"

#include "lib/base/clock.h"
#include "lib/profile/builder.h"
#include "lib/runtime/python/code.h"

#define KEEP_IDLE (120 * SECOND)

/* When room is short. It is longer than any sample waits. */
#define KEEP_IDLE_IF_CROWDED (4 * SECOND)
#define CROWDED_SIZE (16U << 20)
#define SIZE_LIMIT (64U << 20)

#define UNKNOWN_NAME "[unknown Python function]"

struct python_code {
    uint64_t key;
    uint64_t last_used;
    size_t size;
    int32_t first_line;
    uint16_t minor_version;
    /* When BPF was told to send it again if need be, or 0. */
    uint64_t withdrawn_at;
    /* The last position that was looked up, and its line. Callers seldom move. */
    bool has_known_line;
    int32_t known_position;
    uint32_t known_line;
    /* The frame for that line in the profile with this serial, or 0. */
    uint32_t known_frame;
    uint64_t known_serial;
    /* These three point into `bytes`. A table that could not be read has failed. */
    const char *name;
    const char *file;
    struct cursor line_table;
    char bytes[];
};

static void append_string(struct buffer *bytes, const struct python_string *string)
{
    python_decode_string(
        cursor_over(string->characters, MINIMUM((size_t)string->size, sizeof(string->characters))),
        string->width, bytes);
    vector_push(bytes, '\0');
}

void python_codes_add(struct python_codes *codes, struct cursor input, uint64_t now)
{
    const struct code_record *record = cursor_take(&input, sizeof(*record));
    const char *table = record ? cursor_take(&input, record->line_table_size) : NULL;
    if (!table || map_get(&codes->by_key, record->key) || codes->size > SIZE_LIMIT)
        return;

    AUTO_BUFFER struct buffer bytes = {0};
    append_string(&bytes, &record->name);
    size_t file_offset = bytes.count;
    append_string(&bytes, &record->file);
    size_t table_offset = bytes.count;
    buffer_append(&bytes, table, record->has_line_table ? record->line_table_size : 0);

    struct python_code *code = memory_zeroed(1, sizeof(*code) + bytes.count);
    *code = (struct python_code){record->key, now, sizeof(*code) + bytes.count, record->first_line,
                                 record->minor_version};
    memcpy(code->bytes, bytes.items, bytes.count);
    code->name = code->bytes;
    code->file = code->bytes + file_offset;
    code->line_table = cursor_over(code->bytes + table_offset, bytes.count - table_offset);
    code->line_table.failed = !record->has_line_table;

    codes->size += code->size;
    map_set(&codes->by_key, code->key, code);
}

/* From 3.13, a specialized constructor call has a frame like this under the real __init__. */
static bool is_shim(const struct python_code *code)
{
    return strcmp(code->name, "__init__") == 0 && strcmp(code->file, "__init__") == 0;
}

static uint32_t find_line(struct python_code *code, int32_t position)
{
    if (!code->line_table.failed && (!code->has_known_line || code->known_position != position)) {
        code->known_line =
            python_find_line(code->minor_version, code->line_table, code->first_line, position);
        code->known_position = position;
        code->has_known_line = true;
        code->known_frame = 0;
    }
    return code->known_line;
}

static uint32_t add_frame(struct profile *profile, struct profile_symbol symbol)
{
    struct profile_module module = {.path = profile_add_string(profile, PROFILE_PYTHON_MODULE)};

    if (!symbol.name) {
        symbol.name = profile_add_string(profile, UNKNOWN_NAME);
        profile->incidents[LOSS_PYTHON_UNNAMED]++;
    }
    return profile_add_frame(profile,
                             (struct profile_frame){.kind = FRAME_PYTHON,
                                                    .module = profile_add_module(profile, module),
                                                    .symbol = profile_add_symbol(profile, symbol)});
}

uint32_t python_codes_add_frame(struct python_codes *codes, const struct python_frame *frame,
                                uint64_t time, struct profile *profile)
{
    struct python_code *code = map_get(&codes->by_key, frame->code);
    if (!code) {
        kernel_map_remove(&codes->sent_map, &frame->code);
        return add_frame(profile, (struct profile_symbol){0});
    }

    struct profile_symbol symbol = {.line = find_line(code, frame->position),
                                    .start_line = (uint32_t)MAXIMUM(code->first_line, 0)};

    code->last_used = MAXIMUM(code->last_used, time);
    if (code->known_frame && code->known_serial == profile->serial)
        return code->known_frame;
    if (is_shim(code))
        return 0;

    symbol.name = profile_add_string(profile, code->name);
    symbol.file = profile_add_string(profile, code->file);
    code->known_frame = add_frame(profile, symbol);
    code->known_serial = symbol.name ? profile->serial : 0;
    return code->known_frame;
}

void python_codes_sweep(struct python_codes *codes, uint64_t now)
{
    bool is_crowded = codes->size > CROWDED_SIZE || codes->by_key.count > PYTHON_CODE_LIMIT / 2;
    struct python_code *code;

    /* BPF may have just relied on a key, so it is told some seconds before the code goes. */
    map_for_each(&codes->by_key, code) {
        if (code->withdrawn_at && code->last_used < code->withdrawn_at &&
            now > code->withdrawn_at + KEEP_IDLE_IF_CROWDED) {
            kernel_map_remove(&codes->sent_map, &code->key);
            map_remove(&codes->by_key, code->key);
            codes->size -= code->size;
            free(code);
        } else if (code->last_used >= code->withdrawn_at &&
                   now > code->last_used + (is_crowded ? KEEP_IDLE_IF_CROWDED : KEEP_IDLE)) {
            kernel_map_remove(&codes->sent_map, &code->key);
            code->withdrawn_at = now;
        }
    }
}
