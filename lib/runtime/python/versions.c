#include "lib/runtime/python/versions.h"

#include "lib/base/macros.h"

#define FIRST_SELF_DESCRIBING_MINOR 13
#define RELEASE_CANDIDATE 0xc
#define DEBUG_OFFSETS_COOKIE "xdebugpy"

#define CLASSIC_OBJECTS \
    .object_type = 8, .object_length = 16, .bytes_data = 32, .string_state = 32, \
    .string_kind_bit = 2

#define FRAME_OBJECT_LAYOUT(position, running, cframe, gil) \
    { \
        .runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176, \
        .thread_frame = 24, .frame_code = 32, .frame_previous = 24, .frame_position = (position), \
        .frame_entry = (running), .thread_cframe = (cframe), .code_name = 112, .code_file = 104, \
        .code_line_table = 120, .code_first_line = 40, .string_ascii_data = 48, \
        .string_wide_data = 72, .gil_holder = (gil), CLASSIC_OBJECTS, \
    }

/* clang-format off */
static const struct python_layout fixed_layouts[] = {
    [8] = FRAME_OBJECT_LAYOUT(104, 116, 0, 1160),
    [9] = FRAME_OBJECT_LAYOUT(104, 116, 0, 360),
    /* A running frame's depth of stack is -1, and this is that number's top byte. */
    [10] = FRAME_OBJECT_LAYOUT(96, 83, 48, 360),
    [11] = {
        .runtime_interpreters = 40, .interpreter_threads = 16,
        .thread_next = 8, .thread_id = 152, .thread_frame = 56, .thread_cframe = 56,
        .cframe_frame = 8, .cframe_previous = 16,
        .frame_code = 32, .frame_previous = 48, .frame_position = 56, .frame_entry = 68,
        .frame_owner = 69,
        .code_name = 128, .code_file = 112, .code_line_table = 136, .code_first_line = 72,
        .code_bytecode = 184,
        .string_ascii_data = 48, .string_wide_data = 72, .gil_holder = 368, CLASSIC_OBJECTS,
    },
    [12] = {
        .runtime_interpreters = 40, .interpreter_threads = 72,
        .thread_next = 8, .thread_id = 136, .thread_frame = 56, .thread_cframe = 56,
        .cframe_frame = 0, .cframe_previous = 8,
        .frame_code = 0, .frame_previous = 8, .frame_position = 56, .frame_entry = 70,
        .frame_owner = 70,
        .code_name = 128, .code_file = 112, .code_line_table = 136, .code_first_line = 68,
        .code_bytecode = 192,
        .string_ascii_data = 40, .string_wide_data = 56, .gil_holder = 1048, CLASSIC_OBJECTS,
    },
};

/* Which word of _Py_DebugOffsets gives each member, in 3.13, 3.14 and 3.15. 0 is none. */
#define DEBUG_WORDS(X)                 \
    X(runtime_interpreters, 5, 5, 5)   \
    X(interpreter_next, 8, 8, 8)       \
    X(interpreter_threads, 9, 9, 9)    \
    X(gil_holder, 18, 19, 19)          \
    X(thread_next, 21, 24, 24)         \
    X(thread_frame, 23, 26, 26)        \
    X(thread_id, 24, 27, 30)           \
    X(frame_previous, 29, 32, 40)      \
    X(frame_code, 30, 33, 41)          \
    X(frame_position, 31, 34, 42)      \
    X(frame_entry, 33, 36, 44)         \
    X(frame_owner, 33, 36, 44)         \
    X(frame_copy_index, 0, 38, 46)     \
    X(code_file, 35, 40, 48)           \
    X(code_name, 37, 42, 50)           \
    X(code_line_table, 38, 43, 51)     \
    X(code_first_line, 39, 44, 52)     \
    X(code_bytecode, 43, 48, 56)       \
    X(code_copies, 0, 49, 57)          \
    X(object_type, 45, 51, 59)         \
    X(object_length, 65, 75, 87)       \
    X(bytes_data, 66, 76, 88)          \
    X(string_state, 68, 78, 90)        \
    X(string_ascii_data, 70, 80, 92)
/* clang-format on */

/* An offset too large for a layout becomes one that set_spans refuses. */
static uint16_t debug_word(struct cursor runtime, size_t index)
{
    struct cursor word = cursor_at(runtime, index * sizeof(uint64_t));
    uint64_t value = index ? cursor_u64(&word) : 0;

    return word.failed || value > UINT16_MAX ? UINT16_MAX : (uint16_t)value;
}

static bool read_debug_offsets(uint32_t version, struct cursor runtime,
                               struct python_layout *layout, bool *is_free_threaded)
{
    size_t column = (version >> 16 & 0xff) - FIRST_SELF_DESCRIBING_MINOR;
    struct cursor header = runtime;
    const char *cookie = cursor_take(&header, strlen(DEBUG_OFFSETS_COOKIE));

    if (!cookie || strncmp(cookie, DEBUG_OFFSETS_COOKIE, strlen(DEBUG_OFFSETS_COOKIE)) != 0 ||
        cursor_u64(&header) != version)
        return false;
    *is_free_threaded = cursor_u64(&header);

#define READ_MEMBER(member, ...) \
    layout->member = debug_word(runtime, (const size_t[]){__VA_ARGS__}[column]);
    DEBUG_WORDS(READ_MEMBER)

    /* These two are not described. A wide string adds its UTF-8's address and length. */
    layout->string_wide_data = layout->string_ascii_data + 16;
    layout->string_kind_bit = *is_free_threaded && column > 0 ? 8 : 2;
    return true;
}

static uint16_t highest(const uint16_t *offsets, size_t count)
{
    uint16_t result = 0;

    while (count-- > 0)
        result = MAXIMUM(result, offsets[count]);
    return result;
}

/* The end of the last word that holds one of these offsets. */
#define SPAN_OF(...) \
    (highest((const uint16_t[]){__VA_ARGS__}, ARRAY_SIZE(((const uint16_t[]){__VA_ARGS__}))) / 8 * \
         8 + \
     8U)

static bool set_spans(struct python_layout *layout)
{
    unsigned frame = SPAN_OF(layout->frame_code, layout->frame_previous, layout->frame_position,
                             layout->frame_entry, layout->frame_owner, layout->frame_copy_index);
    unsigned code = SPAN_OF(layout->object_type, layout->code_name, layout->code_file,
                            layout->code_line_table, layout->code_first_line, layout->code_copies);
    unsigned string = SPAN_OF(layout->object_length, layout->string_state, layout->bytes_data,
                              layout->string_ascii_data);

    layout->frame_span = (uint16_t)frame;
    layout->code_span = (uint16_t)code;
    return frame <= PYTHON_OBJECT_SPAN && code <= PYTHON_OBJECT_SPAN &&
           string <= PYTHON_OBJECT_SPAN;
}

bool python_layout_for(uint32_t version, struct cursor runtime, struct python_layout *layout,
                       bool *is_free_threaded)
{
    uint16_t minor = version >> 16 & 0xff;

    /* Layouts settle only with the first release candidate. */
    *layout = (struct python_layout){0};
    *is_free_threaded = false;
    if (version >> 24 != 3 || minor < PYTHON_OLDEST_MINOR || minor > PYTHON_NEWEST_MINOR ||
        (version >> 4 & 0xf) < RELEASE_CANDIDATE)
        return false;

    if (minor < FIRST_SELF_DESCRIBING_MINOR)
        *layout = fixed_layouts[minor];
    else if (!read_debug_offsets(version, runtime, layout, is_free_threaded))
        return false;

    layout->minor_version = minor;
    return set_spans(layout);
}
