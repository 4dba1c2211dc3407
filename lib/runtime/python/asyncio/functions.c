#include "lib/runtime/python/asyncio/functions.h"

#include "lib/runtime/lines.h"
#include "lib/runtime/python/code.h"
#include "lib/runtime/python/code_copy.h"
#include "lib/runtime/python/walker.h"

/* Beyond this, every function is forgotten, and those still in use are decoded again. */
#define BYTE_LIMIT (2U << 20)

struct function {
    uint64_t key;
    /* A hash of the code object's own members. */
    uint64_t digest;
    /* Numbers of readings. */
    uint64_t first_seen;
    uint64_t last_checked;
    struct runtime_function decoded;
};

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    return remote_read((struct remote *)walk->host, destination, size, address);
}

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    return python_read_code(walk);
}

static void forget_all(struct asyncio_functions *functions)
{
    struct function *function;

    map_for_each(&functions->known, function) {
        runtime_function_deinit(&function->decoded);
    }
    map_deinit_with_values(&functions->known);
    functions->known = (struct map){0};
    functions->bytes = sizeof(*functions->walk);
}

void asyncio_functions_deinit(struct asyncio_functions *functions)
{
    forget_all(functions);
    free(functions->walk);
    vector_deinit(&functions->compiled_name);
    vector_deinit(&functions->compiled_module);
}

void asyncio_functions_begin(struct asyncio_functions *functions, const struct heap *heap)
{
    if (!functions->walk) {
        functions->walk = NEW(struct python_walk);
        functions->bytes = sizeof(*functions->walk);
    }
    functions->walk->process = *heap->process;
    functions->walk->host = (uintptr_t)heap->remote;
    functions->reading_number++;
}

/* It leaves out the reference count, which keeps changing. */
static uint64_t digest_code(const struct python_walk *walk)
{
    const struct python_layout *layout = &walk->process.layout;
    uint64_t digest = 0;

    for (unsigned offset = layout->object_type; offset < layout->code_span; offset += 8)
        digest = hash_mix(digest, PYTHON_MEMBER(uint64_t, &walk->code_object, offset));
    return digest;
}

static struct function *decode(struct asyncio_functions *functions)
{
    const struct python_walk *walk = functions->walk;
    AUTO_BUFFER struct buffer bytes = {0};

    if (functions->bytes > BYTE_LIMIT)
        forget_all(functions);

    struct function *function = map_get(&functions->known, walk->code);
    if (function) {
        runtime_function_deinit(&function->decoded);
    } else {
        function = NEW(struct function);
        map_set(&functions->known, walk->code, function);
    }

    *function = (struct function){.key = walk->key, .first_seen = functions->reading_number};
    python_copy_code(walk, &bytes);
    python_decode_code(cursor_over(bytes.items, bytes.count), &function->decoded);
    functions->bytes += sizeof(*function) + function->decoded.name.capacity +
                        function->decoded.file.capacity +
                        function->decoded.lines.capacity * sizeof(struct runtime_line);
    return function;
}

/*
 * A code object's address is reused once it is freed. Its key tells, but takes several reads. Code
 * that has outlived a reading is seldom freed, so its own members are enough until the next one.
 */
static struct function *find_function(struct asyncio_functions *functions, uint64_t code)
{
    struct python_walk *walk = functions->walk;
    struct function *function = map_get(&functions->known, code);

    walk->code = code;
    if (function && function->first_seen < functions->reading_number &&
        function->last_checked == functions->reading_number &&
        python_read_object(walk, &walk->code_object, code, walk->process.layout.code_span) &&
        digest_code(walk) == function->digest)
        return function;

    if (!python_identify(walk))
        return NULL;
    if (!function || function->key != walk->key)
        function = decode(functions);

    function->digest = digest_code(walk);
    function->last_checked = functions->reading_number;
    return function;
}

/* The frame is not read again, because only what the passes compare is known to be sound. */
static int32_t find_position(struct python_walk *walk, struct frame_place place)
{
    const struct python_layout *layout = &walk->process.layout;
    uint32_t copy_index = (uint32_t)place.copy_index;

    memcpy(&walk->frame_object.bytes[layout->frame_copy_index & (PYTHON_OBJECT_SPAN - 4)],
           &copy_index, sizeof(copy_index));
    memcpy(&walk->frame_object.bytes[layout->frame_position & (PYTHON_OBJECT_SPAN - 8)],
           &place.position, sizeof(place.position));
    return python_position_in_code(walk);
}

bool asyncio_functions_describe(struct asyncio_functions *functions, uint64_t code,
                                struct frame_place place, struct task_frame *result)
{
    struct function *function = find_function(functions, code);
    if (!function)
        return false;

    struct runtime_function *decoded = &function->decoded;
    *result = (struct task_frame){.name = buffer_text(&decoded->name),
                                  .file = buffer_text(&decoded->file),
                                  .first_line = decoded->first_line};

    int32_t position = find_position(functions->walk, place);
    result->line = runtime_find_row(decoded->lines.items, decoded->lines.count, position).line;
    return true;
}

static const char *read_name(struct python_walk *walk, uint64_t offset, struct buffer *text)
{
    struct python_string string;

    python_find_string(walk, offset, &walk->name);
    python_copy_string(walk, &walk->name, &string);
    text->count = 0;
    python_decode_string(cursor_over(string.characters, string.size), string.width, text);
    return buffer_text(text);
}

bool asyncio_functions_describe_compiled(struct asyncio_functions *functions, uint64_t names,
                                         struct task_frame *result)
{
    struct python_walk *walk = functions->walk;

    python_read_object(walk, &walk->code_object, names, 2 * sizeof(uint64_t));
    *result = (struct task_frame){.name = read_name(walk, 0, &functions->compiled_name)};
    result->file = read_name(walk, sizeof(uint64_t), &functions->compiled_module);
    return result->name[0] != '\0';
}
