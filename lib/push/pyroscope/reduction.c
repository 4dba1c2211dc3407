#include "lib/push/pyroscope/reduction.h"

#include <stdio.h>

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/memory.h"
#include "lib/profile/shares/costs.h"

/* The server would cut a deeper stack at its leaf. */
#define DEPTH_LIMIT 1000
#define VALUE_LIMIT 64
#define OTHER "[other]"
#define NO_SERVICE "unknown"

struct ranked_service {
    const char *name;
    uint32_t text;
    uint64_t samples;
};

static int compare_services(const void *left, const void *right)
{
    const struct ranked_service *first = left;
    const struct ranked_service *second = right;

    if (first->samples != second->samples)
        return COMPARE(second->samples, first->samples);
    return strcmp(first->name, second->name);
}

/* Returns, by string, whether that service keeps its name. */
static bool *choose_services(const struct profile *window, size_t limit)
{
    size_t count = window->strings.offsets.count;
    AUTO_FREE uint64_t *samples = NEW_ARRAY(uint64_t, count);
    AUTO_VECTOR VECTOR(struct ranked_service) ranking = {0};
    bool *is_kept = NEW_ARRAY(bool, count);

    profile_for_each(&window->totals, total)
        samples[profile_find_text(window, total->labels, "service")] +=
            total->count + (total->value > 0);
    for (uint32_t text = 1; text < count; text++) {
        if (samples[text] > 0)
            vector_push(&ranking,
                        (struct ranked_service){profile_string(window, text), text, samples[text]});
    }

    vector_sort(&ranking, compare_services);
    for (size_t i = 0; i < ranking.count && i < limit; i++)
        is_kept[ranking.items[i].text] = true;
    return is_kept;
}

static int compare_texts(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* A variable's value is any user's to choose. Returns the last one to keep, or NULL for all. */
static const char *find_last_value(const struct profile *window, const char *key)
{
    AUTO_FREE bool *is_listed = NEW_ARRAY(bool, window->strings.offsets.count);
    AUTO_VECTOR VECTOR(const char *) values = {0};

    profile_for_each(&window->labels, label) {
        if (!is_listed[label->text] && strcmp(profile_string(window, label->key), key) == 0) {
            is_listed[label->text] = true;
            vector_push(&values, profile_string(window, label->text));
        }
    }
    vector_sort(&values, compare_texts);
    return values.count > VALUE_LIMIT ? values.items[VALUE_LIMIT - 1] : NULL;
}

static uint32_t reduce_labels(const struct series_plan *plan, struct profile_copier *copier,
                              const struct profile_total *total, const bool *is_kept,
                              const char *const *last_values)
{
    const struct profile *window = copier->source;
    uint32_t service = profile_find_text(window, total->labels, "service");
    const char *other = service ? OTHER : NO_SERVICE;
    uint32_t labels = profile_add_label(copier->target, 0, "service",
                                        is_kept[service] ? profile_string(window, service) : other);

    vector_for_each(&plan->labels, wanted) {
        const struct profile_label *label =
            wanted->value ? NULL : profile_find_label(window, total->labels, wanted->key);
        char number[16];
        if (!label)
            continue;

        /* The server drops a label that is a number. */
        snprintf(number, sizeof(number), "%u", label->number);
        const char *value = label->text ? profile_string(window, label->text) : number;
        const char *last = last_values[wanted - plan->labels.items];
        labels = profile_add_label(copier->target, labels, wanted->name,
                                   last && strverscmp(value, last) > 0 ? OTHER : value);
    }
    return labels;
}

static uint32_t reduce_stack(struct profile_copier *copier, uint32_t stack, const uint32_t *depths)
{
    uint32_t frames[DEPTH_LIMIT - 1];
    if (depths[stack] <= DEPTH_LIMIT)
        return profile_copy_stack(copier, stack);

    for (size_t i = ARRAY_SIZE(frames); i-- > 0; stack = copier->source->stacks.items[stack].parent)
        frames[i] = profile_copy_frame(copier, copier->source->stacks.items[stack].frame);

    stack = profile_add_loss_root(copier->target, LOSS_TOO_DEEP);
    for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
        stack = profile_add_stack(copier->target, stack, frames[i]);
    return stack;
}

static struct profile *select_types(const struct series_plan *plan, const struct profile *window)
{
    struct profile_types types = {0};

    profile_for_each(&window->streams, stream)
        profile_types_add(&types, profile_string(window, stream->type));
    if (plan->sends_wall)
        profile_types_add(&types, PROFILE_TYPE_WALL);
    return profile_select(window, &types);
}

/* The streams that one of the window's becomes. Either may be 0. */
struct pushed_streams {
    uint32_t of_values;
    uint32_t of_counts;
};

static struct pushed_streams add_streams(struct profile *pushed, const struct profile *window,
                                         uint32_t index)
{
    const struct profile_stream *stream = &window->streams.items[index];
    const struct memory_columns *memory = profile_stream_columns(window, index);
    const char *type = profile_string(window, stream->type);
    const char *unit = profile_string(window, stream->unit);

    if (!profile_stream_is_memory(window, index))
        return (struct pushed_streams){profile_add_stream(pushed, type, unit, stream->period)};
    if (!memory || strcmp(type, PROFILE_TYPE_LAST_HEAP) == 0)
        return (struct pushed_streams){0};

    uint32_t space = profile_add_stream(pushed, memory->space, unit, stream->period);
    return (struct pushed_streams){
        space, profile_add_stream(pushed, memory->objects, PROFILE_UNIT_COUNT, stream->period)};
}

/*
 * Gives each column of memory a stream. Its totals have no counts, so that small blocks do not make
 * a service seem busy. A window must come out the same once history has dropped its addresses.
 */
static struct profile *take_pushed_streams(const struct profile *window)
{
    struct profile *pushed = profile_create();
    AUTO_FREE struct pushed_streams *streams =
        NEW_ARRAY(struct pushed_streams, window->streams.count);
    AUTO_COPIER struct profile_copier copier;

    profile_cover(pushed, window->begin, window->end);
    for (uint32_t i = 1; i < window->streams.count; i++)
        streams[i] = add_streams(pushed, window, i);

    profile_copier_init(&copier, pushed, window);
    copier.drops_addresses = true;
    profile_for_each(&window->totals, original) {
        struct pushed_streams to = streams[original->stream];
        if (!to.of_values)
            continue;

        struct profile_total total = profile_copy_total(&copier, *original);
        total.stream = to.of_values;
        total.count = to.of_counts ? 0 : total.count;
        profile_add_total(pushed, total);

        total.stream = to.of_counts;
        total.value = original->count;
        if (to.of_counts)
            profile_add_total(pushed, total);
    }
    return profile_seal(pushed);
}

struct profile *reduction_make(const struct series_plan *plan, const struct profile *window)
{
    AUTO_PROFILE struct profile *bare = take_pushed_streams(window);
    AUTO_PROFILE struct profile *with_wall = plan->sends_wall ? select_types(plan, bare) : NULL;
    window = with_wall ? with_wall : bare;

    struct profile *reduced = profile_create_like(window);
    AUTO_FREE uint32_t *depths = profile_stack_depths(window);
    AUTO_FREE bool *is_kept = choose_services(window, plan->service_limit ?: SERIES_SERVICE_LIMIT);
    AUTO_COPIER struct profile_copier copier;

    AUTO_FREE const char **last_values = NEW_ARRAY(const char *, plan->labels.count + 1);
    for (size_t i = 0; i < plan->labels.count; i++)
        last_values[i] = find_last_value(window, plan->labels.items[i].key);

    profile_copier_init(&copier, reduced, window);
    profile_for_each(&window->totals, total) {
        if (total->value == 0)
            continue;

        uint32_t stack = reduce_stack(&copier, total->stack, depths);
        uint32_t labels = reduce_labels(plan, &copier, total, is_kept, last_values);
        profile_add_total(
            reduced, (struct profile_total){total->stream, stack, labels, .value = total->value});
    }
    return reduced;
}
