#include "lib/profile/builder.h"

#include <inttypes.h>

#include "lib/base/text.h"

struct profile *profile_create(void)
{
    static atomic_uint_fast64_t last_serial;
    struct profile *profile = NEW(struct profile);

    profile->serial = ++last_serial;
    string_table_init(&profile->strings);
    table_init(&profile->modules);
    table_init(&profile->symbols);
    table_init(&profile->frames);
    table_init(&profile->stacks);
    table_init(&profile->labels);
    table_init_keyed(&profile->streams, offsetof(struct profile_stream, period));
    table_init_keyed(&profile->totals, offsetof(struct profile_total, count));
    table_init_keyed(&profile->overruns, offsetof(struct profile_overrun, cut));
    profile->entry_limit = PROFILE_DEFAULT_ENTRY_LIMIT;
    profile->references = 1;
    return profile;
}

struct profile *profile_seal(struct profile *profile)
{
    struct table *tables[] = PROFILE_TABLES(profile);

    string_table_freeze(&profile->strings);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_freeze(tables[i]);
    return profile;
}

size_t profile_entries(const struct profile *profile)
{
    return profile->symbols.count + profile->frames.count + profile->stacks.count +
           profile->labels.count + profile->totals.count +
           profile->strings.bytes.count / PROFILE_BYTES_PER_ENTRY;
}

size_t profile_bytes(const struct profile *profile)
{
    const struct table *tables[] = PROFILE_TABLES(profile);
    size_t bytes = sizeof(*profile) + profile->strings.bytes.count +
                   profile->strings.offsets.count * vector_item_size(&profile->strings.offsets);

    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        bytes += tables[i]->count * tables[i]->item_size;
    return bytes;
}

bool profile_is_full(const struct profile *profile)
{
    return profile_entries(profile) >= profile->entry_limit;
}

void profile_cover(struct profile *profile, uint64_t begin, uint64_t end)
{
    if (end == 0)
        return;

    profile->begin = profile->end ? MINIMUM(profile->begin, begin) : begin;
    profile->end = MAXIMUM(profile->end, end);
}

uint32_t profile_add_string(struct profile *profile, const char *text)
{
    return string_table_intern(&profile->strings, text);
}

uint32_t profile_add_stream(struct profile *profile, const char *type, const char *unit,
                            uint64_t period)
{
    struct profile_stream stream = {
        .type = profile_add_string(profile, type),
        .unit = profile_add_string(profile, unit),
    };
    uint32_t index = table_intern(&profile->streams, &stream);

    if (period)
        profile->streams.items[index].period = period;
    return index;
}

static void remove_totals(struct profile *profile, uint32_t stream)
{
    __typeof__(profile->totals) old = profile->totals;

    table_init_keyed(&profile->totals, old.untyped.key_size);
    profile_for_each(&old, total) {
        if (total->stream != stream)
            profile_add_total(profile, *total);
    }
    table_deinit(&old);
}

uint32_t profile_add_stream_at(struct profile *profile, const char *type, const char *unit,
                               uint64_t period, uint64_t level_time)
{
    uint32_t index = profile_add_stream(profile, type, unit, period);
    uint64_t known = profile->streams.items[index].level_time;

    if (level_time < known)
        return 0;
    if (known && level_time > known)
        remove_totals(profile, index);
    profile->streams.items[index].level_time = level_time;
    return index;
}

uint32_t profile_add_module(struct profile *profile, struct profile_module module)
{
    return table_intern(&profile->modules, &module);
}

uint32_t profile_add_symbol(struct profile *profile, struct profile_symbol symbol)
{
    return table_intern(&profile->symbols, &symbol);
}

uint32_t profile_add_frame(struct profile *profile, struct profile_frame frame)
{
    return table_intern(&profile->frames, &frame);
}

/* Most links are added right after their parent. They are found there, and kept out of the index.
 */
static inline uint32_t add_link(struct table *table, uint32_t parent, const void *link, size_t size)
{
    uint32_t next = parent + 1;

    if (next == table->count)
        return table_append_untyped(table, link);
    if (memcmp(table->items + next * size, link, size) == 0)
        return next;
    return table_intern_untyped(table, link);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    struct profile_stack stack = {parent, frame};

    return add_link(&profile->stacks.untyped, parent, &stack, sizeof(stack));
}

uint32_t profile_add_to_stack(struct profile *profile, uint32_t parent, struct profile_frame frame)
{
    const struct profile_stack *next = &profile->stacks.items[parent + 1];

    if (parent + 1 < profile->stacks.count && next->parent == parent &&
        memcmp(&profile->frames.items[next->frame], &frame, sizeof(frame)) == 0)
        return parent + 1;
    return profile_add_stack(profile, parent, profile_add_frame(profile, frame));
}

uint32_t profile_link_label(struct profile *profile, struct profile_label label)
{
    return add_link(&profile->labels.untyped, label.parent, &label, sizeof(label));
}

uint32_t profile_add_offset_symbol(struct profile *profile, const char *path, uint64_t offset)
{
    AUTO_FREE char *name =
        memory_format("%s%s0x%" PRIx64, text_base_name(path), *path ? "+" : "", offset);

    return profile_add_symbol(profile,
                              (struct profile_symbol){.name = profile_add_string(profile, name)});
}

uint32_t profile_add_named_frame(struct profile *profile, enum frame_kind kind, const char *name)
{
    struct profile_symbol symbol = {.name = profile_add_string(profile, name)};
    struct profile_frame frame = {.kind = kind, .symbol = profile_add_symbol(profile, symbol)};

    return profile_add_frame(profile, frame);
}

uint32_t profile_add_marker(struct profile *profile, uint32_t stack, const char *text)
{
    return profile_add_stack(profile, stack, profile_add_named_frame(profile, FRAME_MARKER, text));
}

uint32_t profile_add_loss_root(struct profile *profile, enum loss_reason reason)
{
    return profile_add_marker(profile, 0, loss_marker(reason).text);
}

uint32_t profile_add_label(struct profile *profile, uint32_t labels, const char *key,
                           const char *text)
{
    if (!text || !*text)
        return labels;

    struct profile_label label = {
        .parent = labels,
        .key = profile_add_string(profile, key),
        .text = profile_add_string(profile, text),
    };
    return profile_link_label(profile, label);
}

uint32_t profile_add_number_label(struct profile *profile, uint32_t labels, const char *key,
                                  uint32_t number)
{
    struct profile_label label = {
        .parent = labels,
        .key = profile_add_string(profile, key),
        .number = number,
    };

    return profile_link_label(profile, label);
}

static uint64_t admit_value(struct profile *profile, const struct profile_total *total)
{
    static const struct {
        const char *type;
        enum loss_reason incident;
    } bounded[] = {{PROFILE_TYPE_AWAIT, LOSS_AWAIT_OVERFLOW},
                   {PROFILE_TYPE_ALLOC, LOSS_BYTES_OVERFLOW},
                   {PROFILE_TYPE_LAST_HEAP, LOSS_BYTES_OVERFLOW}};
    uint64_t room = PROFILE_AWAIT_LIMIT - MINIMUM(profile->value_sum, PROFILE_AWAIT_LIMIT);
    uint64_t value = total->value;

    for (size_t i = 0; value > room && total->stream && i < ARRAY_SIZE(bounded); i++) {
        if (total->stream == profile_find_stream(profile, bounded[i].type)) {
            profile->incidents[bounded[i].incident]++;
            value = room;
        }
    }
    profile->value_sum += value;
    return value;
}

uint32_t profile_add_total(struct profile *profile, struct profile_total total)
{
    total.value = admit_value(profile, &total);

    size_t known = profile->totals.count;
    uint32_t index = table_intern(&profile->totals, &total);

    if (index < known) {
        profile->totals.items[index].count += total.count;
        profile->totals.items[index].value += total.value;
    }
    return index;
}

uint32_t profile_add_lost(struct profile *profile, struct profile_total total,
                          enum loss_reason reason)
{
    total.stack = profile_add_loss_root(profile, reason);
    total.loss = reason;
    return profile_add_total(profile, total);
}
