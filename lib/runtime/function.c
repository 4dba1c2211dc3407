#include "lib/runtime/function.h"

void runtime_function_deinit(struct runtime_function *function)
{
    vector_for_each(&function->inlined, inlined) {
        vector_deinit(&inlined->name);
        vector_deinit(&inlined->file);
    }
    vector_deinit(&function->inlined);
    vector_deinit(&function->name);
    vector_deinit(&function->file);
    vector_deinit(&function->lines);
}

void runtime_function_add_line(struct runtime_function *function, struct runtime_line row)
{
    const struct runtime_line *last =
        function->lines.count > 0 ? &function->lines.items[function->lines.count - 1] : NULL;

    if (!last || last->line != row.line || last->inlined != row.inlined)
        vector_push(&function->lines, row);
}

static void append_source(struct buffer *bytes, struct decoded_source source, struct buffer *name,
                          struct buffer *file)
{
    buffer_append_value(bytes, source);
    buffer_append_string(bytes, buffer_text(name));
    buffer_append_string(bytes, buffer_text(file));
}

void runtime_function_encode(struct runtime_function *function, uint64_t key, struct buffer *bytes)
{
    struct decoded_function header = {key,
                                      function->is_hidden,
                                      function->is_stub,
                                      function->has_lines_as_positions,
                                      (uint32_t)function->inlined.count,
                                      function->lines.count};

    buffer_append_value(bytes, header);
    append_source(bytes, (struct decoded_source){function->first_line}, &function->name,
                  &function->file);
    vector_for_each(&function->inlined, inlined) {
        struct decoded_source source = {inlined->first_line, inlined->caller, inlined->call_line};

        append_source(bytes, source, &inlined->name, &inlined->file);
    }
    buffer_append(bytes, function->lines.items,
                  function->lines.count * sizeof(struct runtime_line));
}
