#include "lib/trace/file/profile_codec.h"

#include "lib/format/common/limits.h"
#include "lib/profile/builder.h"
#include "lib/trace/file/layout.h"

/* Of each table. All of a collector's together have half as many. */
#define ENTRY_LIMIT (8U << 20)
#define DEPTH_LIMIT 65536

/* By the number that a file has for each. */
static const enum frame_kind frame_kinds[] = {
    FRAME_NATIVE, FRAME_KERNEL, FRAME_JIT, FRAME_MANAGED, FRAME_GPU, FRAME_MARKER,
};

_Static_assert(ARRAY_SIZE(frame_kinds) == FRAME_KIND_COUNT, "a new kind goes at the list's end");

#define put_numbers(output, ...) \
    do { \
        uint64_t numbers[] = {__VA_ARGS__}; \
        for (size_t number = 0; number < ARRAY_SIZE(numbers); number++) \
            buffer_append_uleb(output, numbers[number]); \
    } while (0)

static uint64_t number_of_kind(enum frame_kind kind)
{
    size_t number = 0;

    while (number + 1 < ARRAY_SIZE(frame_kinds) && frame_kinds[number] != kind)
        number++;
    return number;
}

static void put_reason(struct buffer *output, enum loss_reason reason)
{
    buffer_append_string(output, reason ? loss_marker(reason).text : "");
}

static void put_code(const struct profile *profile, struct buffer *output)
{
    buffer_append_uleb(output, profile->modules.count - 1);
    profile_for_each(&profile->modules, module)
        put_numbers(output, module->path, module->build_id);

    buffer_append_uleb(output, profile->symbols.count - 1);
    profile_for_each(&profile->symbols, symbol)
        put_numbers(output, symbol->caller, symbol->name, symbol->system_name, symbol->file,
                    symbol->line, symbol->start_line);

    buffer_append_uleb(output, profile->frames.count - 1);
    profile_for_each(&profile->frames, frame)
        put_numbers(output, number_of_kind(frame->kind), frame->module, frame->symbol,
                    frame->address);

    buffer_append_uleb(output, profile->stacks.count - 1);
    profile_for_each(&profile->stacks, stack)
        put_numbers(output, (size_t)(stack - profile->stacks.items) - 1 - stack->parent,
                    stack->frame);
}

static void put_amounts(const struct profile *profile, struct buffer *output)
{
    buffer_append_uleb(output, profile->labels.count - 1);
    profile_for_each(&profile->labels, label)
        put_numbers(output, label->parent, label->key, label->text, label->number);

    buffer_append_uleb(output, profile->streams.count - 1);
    profile_for_each(&profile->streams, stream)
        put_numbers(output, stream->type, stream->unit, stream->period);

    buffer_append_uleb(output, profile->totals.count - 1);
    profile_for_each(&profile->totals, total) {
        put_numbers(output, total->stream, total->stack, total->labels, total->count, total->value);
        put_reason(output, total->loss);
    }

    for (enum loss_reason reason = LOSS_NONE + 1; reason < LOSS_COUNT; reason++) {
        if (profile->incidents[reason] == 0)
            continue;
        buffer_append_uleb(output, profile->incidents[reason]);
        put_reason(output, reason);
    }
    buffer_append_uleb(output, 0);
}

void trace_profile_encode(const struct profile *profile, struct buffer *output)
{
    buffer_append_uleb(output, profile->strings.offsets.count - 1);
    for (uint32_t i = 1; i < profile->strings.offsets.count; i++)
        buffer_append_string(output, profile_string(profile, i));

    put_code(profile, output);
    put_amounts(profile, output);
}

struct decoder {
    struct cursor *input;
    struct profile *profile;
    /* By a string's index in the file, its index in the profile, which mends and cuts it. */
    VECTOR(uint32_t) strings;
    /* By index in the table that is being read, the length of the chain that ends there. */
    VECTOR(uint32_t) depths;
};

/* Reads a table's length, and runs the statement that follows for each of its items. */
#define for_each_item(decoder) \
    for (uint64_t left = begin_table(decoder); left > 0 && !(decoder)->input->failed; left--)

static uint64_t begin_table(struct decoder *decoder)
{
    decoder->depths.count = 0;
    vector_push(&decoder->depths, 0);
    return trace_take_below(decoder->input, ENTRY_LIMIT + 1);
}

static uint32_t take_index(struct decoder *decoder, size_t count)
{
    return (uint32_t)trace_take_below(decoder->input, count);
}

static uint32_t take_needed_index(struct decoder *decoder, size_t count)
{
    uint32_t index = take_index(decoder, count);

    if (index == 0)
        cursor_fail(decoder->input);
    return index;
}

static uint32_t take_string(struct decoder *decoder)
{
    return decoder->strings.items[take_index(decoder, decoder->strings.count)];
}

static uint32_t extend_chain(struct decoder *decoder, uint32_t parent, uint32_t limit)
{
    uint32_t depth = decoder->depths.items[parent] + 1;

    if (depth > limit)
        cursor_fail(decoder->input);
    vector_push(&decoder->depths, depth);
    return parent;
}

static enum loss_reason take_reason(struct decoder *decoder)
{
    const char *marker = cursor_string(decoder->input);

    return *marker ? loss_from_marker(marker) : LOSS_NONE;
}

static void take_code(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;

    for_each_item(decoder) {
        struct profile_module module = {.path = take_string(decoder)};

        module.build_id = take_string(decoder);
        table_append(&profile->modules, &module);
    }
    for_each_item(decoder) {
        uint32_t caller = take_index(decoder, profile->symbols.count);
        struct profile_symbol symbol = {extend_chain(decoder, caller, INPUT_INLINE_LIMIT)};

        symbol.name = take_string(decoder);
        symbol.system_name = take_string(decoder);
        symbol.file = take_string(decoder);
        symbol.line = trace_take_u32(decoder->input);
        symbol.start_line = trace_take_u32(decoder->input);
        table_append(&profile->symbols, &symbol);
    }
    for_each_item(decoder) {
        uint64_t kind = cursor_uleb(decoder->input);
        struct profile_frame frame = {.kind = frame_kinds[kind < FRAME_KIND_COUNT ? kind : 0]};

        frame.module = take_index(decoder, profile->modules.count);
        frame.symbol = take_index(decoder, profile->symbols.count);
        frame.address = cursor_uleb(decoder->input);
        table_append(&profile->frames, &frame);
    }
    for_each_item(decoder) {
        uint32_t count = (uint32_t)profile->stacks.count;
        uint32_t parent = count - 1 - take_index(decoder, count);
        struct profile_stack stack = {extend_chain(decoder, parent, DEPTH_LIMIT)};

        stack.frame = take_needed_index(decoder, profile->frames.count);
        table_append(&profile->stacks, &stack);
    }
}

static void take_amounts(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;

    for_each_item(decoder) {
        uint32_t parent = take_index(decoder, profile->labels.count);
        struct profile_label label = {extend_chain(decoder, parent, INPUT_FIELD_LIMIT)};

        label.key = take_string(decoder);
        label.text = take_string(decoder);
        label.number = trace_take_u32(decoder->input);
        table_append(&profile->labels, &label);
    }
    for_each_item(decoder) {
        struct profile_stream stream = {.type = take_string(decoder)};

        stream.unit = take_string(decoder);
        stream.period = cursor_uleb(decoder->input);
        if (table_append(&profile->streams, &stream) > INPUT_FIELD_LIMIT)
            cursor_fail(decoder->input);
    }
    for_each_item(decoder) {
        struct profile_total total = {.stream = take_needed_index(decoder, profile->streams.count)};

        total.stack = take_index(decoder, profile->stacks.count);
        total.labels = take_index(decoder, profile->labels.count);
        total.count = cursor_uleb(decoder->input);
        total.value = cursor_uleb(decoder->input);
        total.loss = take_reason(decoder);
        table_append(&profile->totals, &total);
    }
}

struct profile *trace_profile_decode(struct cursor *input, uint64_t *unknown_incidents)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct decoder decoder = {input, profile};

    vector_push(&decoder.strings, 0);
    for_each_item(&decoder)
        vector_push(&decoder.strings, profile_add_string(profile, cursor_string(input)));
    take_code(&decoder);
    take_amounts(&decoder);

    for (uint64_t count; (count = cursor_uleb(input)) > 0;) {
        enum loss_reason reason = take_reason(&decoder);

        *(reason ? &profile->incidents[reason] : unknown_incidents) += count;
    }

    vector_deinit(&decoder.strings);
    vector_deinit(&decoder.depths);
    return input->failed ? NULL : profile_seal(TAKE(profile));
}
