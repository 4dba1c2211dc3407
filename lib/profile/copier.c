#include "lib/profile/copier.h"

#include "lib/profile/builder.h"
#include "lib/profile/causes.h"
#include "lib/profile/overrun.h"

void profile_copier_init(struct profile_copier *copier, struct profile *target,
                         const struct profile *source)
{
    *copier = (struct profile_copier){
        .target = target,
        .source = source,
        .strings = NEW_ARRAY(uint32_t, source->strings.offsets.count),
        .modules = NEW_ARRAY(uint32_t, source->modules.count),
        .symbols = NEW_ARRAY(uint32_t, source->symbols.count),
        .frames = NEW_ARRAY(uint32_t, source->frames.count),
        .stacks = NEW_ARRAY(uint32_t, source->stacks.count),
        .labels = NEW_ARRAY(uint32_t, source->labels.count),
        .totals = NEW_ARRAY(uint32_t, source->totals.count),
    };
}

void profile_copier_deinit(struct profile_copier *copier)
{
    free(copier->strings);
    free(copier->modules);
    free(copier->symbols);
    free(copier->frames);
    free(copier->stacks);
    free(copier->labels);
    free(copier->totals);
    free(copier->waker_markers);
    vector_deinit(&copier->path);
}

static uint32_t copy_string(struct profile_copier *copier, uint32_t index)
{
    if (index && !copier->strings[index])
        copier->strings[index] =
            profile_add_string(copier->target, profile_string(copier->source, index));
    return copier->strings[index];
}

static uint32_t copy_module(struct profile_copier *copier, uint32_t index)
{
    if (index && !copier->modules[index]) {
        struct profile_module module = copier->source->modules.items[index];

        module.path = copy_string(copier, module.path);
        module.build_id = copy_string(copier, module.build_id);
        copier->modules[index] = profile_add_module(copier->target, module);
    }
    return copier->modules[index];
}

/*
 * Symbols, stacks and labels are chains, which may be too long to recurse over. Each is copied by
 * climbing to the first link that has been copied, then copying the way back down. The path is
 * shared, so each function uses only what it pushed itself.
 */
static uint32_t copy_symbol(struct profile_copier *copier, uint32_t index)
{
    const struct profile_symbol *symbols = copier->source->symbols.items;
    size_t base = copier->path.count;

    for (uint32_t link = index; link && !copier->symbols[link]; link = symbols[link].caller)
        vector_push(&copier->path, link);

    while (copier->path.count > base) {
        uint32_t link = copier->path.items[--copier->path.count];
        struct profile_symbol symbol = symbols[link];

        symbol.caller = copier->symbols[symbol.caller];
        symbol.name = copy_string(copier, symbol.name);
        symbol.system_name = copy_string(copier, symbol.system_name);
        symbol.file = copy_string(copier, symbol.file);
        copier->symbols[link] = profile_add_symbol(copier->target, symbol);
    }
    return copier->symbols[index];
}

uint32_t profile_copy_frame(struct profile_copier *copier, uint32_t index)
{
    if (!copier->frames[index]) {
        struct profile_frame frame = copier->source->frames.items[index];

        if (copier->drops_addresses)
            frame.address = 0;
        frame.module = copy_module(copier, frame.module);
        frame.symbol = copy_symbol(copier, frame.symbol);
        copier->frames[index] = profile_add_frame(copier->target, frame);
    }
    return copier->frames[index];
}

void profile_copier_replace_frame(struct profile_copier *copier, uint32_t frame,
                                  uint32_t replacement)
{
    copier->frames[frame] = replacement;
}

void profile_copier_add_label(struct profile_copier *copier, const char *key, const char *text)
{
    /* Every set is built on whatever the empty one becomes. */
    copier->labels[0] = profile_add_label(copier->target, copier->labels[0], key, text);
}

uint32_t profile_copy_stack(struct profile_copier *copier, uint32_t index)
{
    const struct profile_stack *stacks = copier->source->stacks.items;
    size_t base = copier->path.count;

    for (uint32_t link = index; link && !copier->stacks[link]; link = stacks[link].parent)
        vector_push(&copier->path, link);

    while (copier->path.count > base) {
        uint32_t link = copier->path.items[--copier->path.count];
        uint32_t frame = profile_copy_frame(copier, stacks[link].frame);

        uint32_t parent = copier->stacks[stacks[link].parent];

        copier->stacks[link] = profile_add_stack(copier->target, parent, frame);
    }
    return copier->stacks[index];
}

static const char **find_waker_markers(const struct profile *profile)
{
    AUTO_FREE const char **by_frame = NEW_ARRAY(const char *, profile->frames.count);
    const char **by_stack = NEW_ARRAY(const char *, profile->stacks.count);

    profile_for_each(&profile->frames, frame) {
        const char *name = profile_frame_name(profile, frame);

        if (strcmp(name, PROFILE_WOKEN_BY) == 0)
            by_frame[frame - profile->frames.items] = PROFILE_WOKEN_BY;
        else if (strcmp(name, PROFILE_HELD_BY) == 0)
            by_frame[frame - profile->frames.items] = PROFILE_HELD_BY;
    }
    profile_for_each(&profile->stacks, stack)
        by_stack[stack - profile->stacks.items] = by_stack[stack->parent] ?: by_frame[stack->frame];
    return by_stack;
}

uint32_t profile_copy_inner_frames(struct profile_copier *copier, uint32_t stack, uint32_t depth,
                                   enum loss_reason loss)
{
    const struct profile_stack *links = copier->source->stacks.items;
    uint32_t copy = profile_add_loss_root(copier->target, loss);

    for (; copier->path.count < depth; stack = links[stack].parent)
        vector_push(&copier->path, links[stack].frame);

    /* The marker tells a waker's frames from the waiter's, so that other users never see them. */
    copier->waker_markers = copier->waker_markers ?: find_waker_markers(copier->source);
    if (depth > 0 && copier->waker_markers[stack]) {
        copy = profile_add_marker(copier->target, copy, copier->waker_markers[stack]);
        copy = profile_add_marker(copier->target, copy, loss_marker(LOSS_OVER_SHARE).text);
    }
    while (copier->path.count > 0) {
        uint32_t frame = profile_copy_frame(copier, copier->path.items[--copier->path.count]);

        copy = profile_add_stack(copier->target, copy, frame);
    }
    return copy;
}

uint32_t profile_copy_labels(struct profile_copier *copier, uint32_t index)
{
    const struct profile_label *labels = copier->source->labels.items;
    size_t base = copier->path.count;

    for (uint32_t link = index; link && !copier->labels[link]; link = labels[link].parent)
        vector_push(&copier->path, link);

    while (copier->path.count > base) {
        uint32_t link = copier->path.items[--copier->path.count];
        struct profile_label label = labels[link];

        label.parent = copier->labels[label.parent];
        label.key = copy_string(copier, label.key);
        label.text = copy_string(copier, label.text);
        copier->labels[link] = profile_link_label(copier->target, label);
    }
    return copier->labels[index];
}

struct profile_total profile_copy_total(struct profile_copier *copier, struct profile_total total)
{
    total.stack = profile_copy_stack(copier, total.stack);
    total.labels = profile_copy_labels(copier, total.labels);
    return total;
}

uint32_t *profile_copy_outline(struct profile *target, const struct profile *source)
{
    uint32_t *streams = NEW_ARRAY(uint32_t, source->streams.count);

    profile_cover(target, source->begin, source->end);
    for (size_t i = 0; i < LOSS_COUNT; i++)
        target->incidents[i] += source->incidents[i];
    profile_copy_overruns(target, source);

    for (size_t i = 1; i < source->streams.count; i++) {
        const struct profile_stream *stream = &source->streams.items[i];

        streams[i] = profile_add_stream_at(target, profile_string(source, stream->type),
                                           profile_string(source, stream->unit), stream->period,
                                           stream->level_time);
    }
    return streams;
}

struct profile *profile_create_like(const struct profile *source)
{
    struct profile *profile = profile_create();

    /* A decoded profile can have a stream twice, and each needs its place. */
    profile_for_each(&source->streams, original) {
        struct profile_stream stream = *original;
        size_t known = profile->streams.count;

        stream.type = profile_add_string(profile, profile_string(source, original->type));
        stream.unit = profile_add_string(profile, profile_string(source, original->unit));
        if (table_intern(&profile->streams, &stream) < known)
            table_append(&profile->streams, &stream);
    }
    free(profile_copy_outline(profile, source));
    return profile;
}

void profile_copy_totals(struct profile_copier *copier, const struct profile_filter *filter)
{
    AUTO_FREE uint32_t *streams = profile_copy_outline(copier->target, copier->source);

    profile_for_each(&copier->source->totals, original) {
        struct profile_total total = *original;
        uint32_t *copy = &copier->totals[original - copier->source->totals.items];

        total.stream = streams[total.stream];
        if (!total.stream || (filter && !profile_filter_accepts(filter, copier->source, original)))
            continue;

        *copy = profile_add_total(copier->target, profile_copy_total(copier, total));
    }
}
