#include "lib/profile/wire.h"

#include "lib/profile/builder.h"

void profile_encode(const struct profile *profile, struct buffer *output)
{
    const struct table *tables[] = PROFILE_TABLES(profile);

    buffer_append_value(output, profile->begin);
    buffer_append_value(output, profile->end);
    buffer_append_value(output, profile->incidents);

    buffer_append_value(output, profile->strings.bytes.count);
    buffer_append(output, profile->strings.bytes.items, profile->strings.bytes.count);

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        size_t count = tables[i]->count - 1;

        buffer_append_value(output, count);
        buffer_append(output, tables[i]->items + tables[i]->item_size,
                      count * tables[i]->item_size);
    }
}

static void decode_strings(struct cursor *input, struct string_table *table)
{
    struct cursor strings = cursor_split(input, cursor_u64(input));

    cursor_string(&strings);
    while (strings.left > 0) {
        vector_push(&table->offsets, (uint32_t)table->bytes.count);
        buffer_append_string(&table->bytes, cursor_string(&strings));
    }
    if (strings.failed)
        cursor_fail(input);
}

static void decode_table(struct cursor *input, struct table *table)
{
    size_t count = cursor_u64(input);
    const void *items = cursor_take_array(input, count, table->item_size);

    if (!items)
        return;

    table->count = count + 1;
    table->items = memory_resize(table->items, table->count, table->item_size);
    memcpy(table->items + table->item_size, items, count * table->item_size);
}

static bool has_valid_strings(const struct profile *profile)
{
    uint32_t highest = 0;

    profile_for_each(&profile->modules, module)
        highest =
            MAXIMUM(highest, module->path > module->build_id ? module->path : module->build_id);
    profile_for_each(&profile->labels, label)
        highest = MAXIMUM(highest, label->key > label->text ? label->key : label->text);
    profile_for_each(&profile->streams, stream)
        highest = MAXIMUM(highest, stream->type > stream->unit ? stream->type : stream->unit);
    profile_for_each(&profile->overruns, overrun) {
        highest = MAXIMUM(highest, overrun->tenant);
        highest = MAXIMUM(highest, overrun->resource);
    }
    profile_for_each(&profile->symbols, symbol) {
        highest = MAXIMUM(highest, symbol->name);
        highest = MAXIMUM(highest, symbol->system_name);
        highest = MAXIMUM(highest, symbol->file);
    }
    return highest < profile->strings.offsets.count;
}

static bool has_valid_links(const struct profile *profile)
{
    bool valid = true;

    profile_for_each(&profile->symbols, symbol)
        valid &= symbol->caller < symbol - profile->symbols.items;
    profile_for_each(&profile->labels, label)
        valid &= label->parent < label - profile->labels.items;
    profile_for_each(&profile->frames, frame) {
        valid &= frame->module < profile->modules.count && frame->symbol < profile->symbols.count;
        valid &= frame->kind < FRAME_KIND_COUNT;
    }
    profile_for_each(&profile->stacks, stack) {
        valid &= stack->parent < stack - profile->stacks.items;
        valid &= stack->frame > 0 && stack->frame < profile->frames.count;
    }
    profile_for_each(&profile->totals, total) {
        valid &= total->stream > 0 && total->stream < profile->streams.count;
        valid &= total->stack < profile->stacks.count && total->labels < profile->labels.count;
        valid &= total->loss < LOSS_COUNT;
    }
    profile_for_each(&profile->overruns, overrun)
        valid &= overrun->cut < CUT_COUNT;
    return valid;
}

int profile_decode(struct cursor *input, struct profile **result)
{
    AUTO_PROFILE struct profile *profile = profile_create();
    struct table *tables[] = PROFILE_TABLES(profile);

    profile->begin = cursor_u64(input);
    profile->end = cursor_u64(input);
    cursor_read(input, profile->incidents, sizeof(profile->incidents));

    decode_strings(input, &profile->strings);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        decode_table(input, tables[i]);

    if (input->failed || !has_valid_strings(profile) || !has_valid_links(profile))
        return -EBADMSG;

    *result = profile_seal(TAKE(profile));
    return 0;
}
