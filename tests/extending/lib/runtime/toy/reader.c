/* Recognises Toy by its symbols, and decodes its functions. */
#include "lib/runtime/reader.h"

#include "lib/object/symbols.h"
#include "lib/runtime/toy/state.h"

static bool recognise(const struct unwind_source *source, struct runtime_facts *facts)
{
    static const char *const names[] = {"toy_eval", "toy_current_frame"};
    struct symbol found[2] = {0};

    symbols_find_by_name(source->object, names, 2, found);
    struct cursor code = object_bytes_at(source->object, found[0].address);
    if (!found[0].address || !found[1].address || code.left == 0)
        return false;

    /* The bias is that of the code's mapping, so data is placed relative to the code. */
    uint64_t loop = (uint64_t)(code.next - source->object->image.next);
    struct toy_places places = {found[1].address - found[0].address + loop, loop,
                                loop + found[0].size};

    facts->is_walkable = true;
    facts->code_offset = loop;
    snprintf(facts->version, sizeof(facts->version), "1");
    memcpy(facts->detail, &places, sizeof(places));
    return true;
}

static void decode(struct cursor bytes, struct runtime_function *function)
{
    struct toy_function copy = cursor_value(&bytes, struct toy_function);
    const char *name = (const char *)copy.name;

    buffer_append(&function->name, name, strnlen(name, sizeof(copy.name)));
    function->first_line = (uint32_t)copy.first_line;
    vector_push(&function->lines, (struct runtime_line){0, function->first_line});
}

const struct runtime_reader toy_reader = {
    .recognise = recognise,
    .decode = decode,
    .hidden_names = (const char *const[]){NULL},
};
