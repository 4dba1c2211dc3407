#include "daemon/collector/process/walk_tables.h"

#include "lib/base/clock.h"

/* BPF sees code being mapped a moment before perf records that, or longer if the task is preempted.
 */
#define RECORD_DELAY (100 * MILLISECOND)

/* Longer than any sample waits. */
#define KEEP_EVICTED (5 * SECOND)
#define EVICTED_LIMIT 256

/* A JIT compiler's next code tends to go beside its last, so an outline leaves room there. */
#define OUTLINE_MARGIN (4ULL << 20)

void walk_view_deinit(struct walk_view *view)
{
    vector_deinit(&view->mappings);
    vector_deinit(&view->evicted);
    free(TAKE(view->outline));
}

static void remove_oldest(struct walk_view *view)
{
    size_t oldest = 0;

    for (size_t i = 1; i < view->mappings.count; i++) {
        if (view->mappings.items[i].generation < view->mappings.items[oldest].generation)
            oldest = i;
    }
    vector_remove(&view->mappings, oldest, 1);
}

static size_t first_above(const struct walk_view *view, uint64_t address)
{
    return vector_partition_point(&view->mappings, entry, entry->mapping.end <= address);
}

void walk_view_add(struct walk_view *view, const struct walk_tables *tables,
                   struct walk_mapping added, const struct mapping *mapping)
{
    struct published_mapping entry = {added, tables->last_generation + 1};

    if (mapping->until != FOREVER || added.file == 0 || mapping->copy)
        return;

    size_t index = first_above(view, mapping->begin);
    if (index < view->mappings.count &&
        memcmp(&view->mappings.items[index].mapping, &entry.mapping, sizeof(entry.mapping)) == 0)
        return;

    while (index < view->mappings.count && view->mappings.items[index].mapping.begin < mapping->end)
        vector_remove(&view->mappings, index, 1);
    if (view->mappings.count == WALK_MAPPING_LIMIT)
        remove_oldest(view);

    index = first_above(view, mapping->begin);
    vector_splice(&view->mappings, index, 0, &entry, 1);
    view->is_dirty = true;
}

/* At the limit the two oldest become one, which can only make a table seem worse than it was. */
static void remember(struct walk_view *view, struct evicted_mapping evicted)
{
    size_t expired =
        vector_partition_point(&view->evicted, old, old->time + KEEP_EVICTED < evicted.time);

    if (expired == 0 && view->evicted.count == EVICTED_LIMIT) {
        const struct evicted_mapping *oldest = &view->evicted.items[expired++];
        struct evicted_mapping *next = &view->evicted.items[1];

        next->published = (struct published_mapping){{
            MINIMUM(oldest->published.mapping.begin, next->published.mapping.begin),
            MAXIMUM(oldest->published.mapping.end, next->published.mapping.end),
        }};
        next->time = oldest->time;
    }
    vector_remove(&view->evicted, 0, expired);
    vector_push(&view->evicted, evicted);
}

/* The addresses that an outline is to cover for a mapping. */
static struct outline_range range_for(const struct mapping *mapping)
{
    uint64_t margin = mapping->file ? 0 : OUTLINE_MARGIN;

    return (struct outline_range){MAXIMUM(mapping->begin, margin) - margin, mapping->end + margin};
}

static bool is_outlined(const struct code_outline *outline, struct outline_range range)
{
    for (size_t i = 0; i < outline->count; i++) {
        if (outline->ranges[i].begin <= range.begin && range.end <= outline->ranges[i].end)
            return true;
    }
    return false;
}

static void check_outline(struct walk_view *view, const struct walk_tables *tables,
                          const struct mapping *added)
{
    view->is_dirty |= !is_outlined(view->outline, range_for(added));
    if (is_outlined(view->outline, (struct outline_range){added->begin, added->end}))
        return;

    /* Samples from before the last change may still be waiting. */
    if (view->outgrown_at + KEEP_EVICTED < added->since)
        view->outgrown_at = added->since;
    view->outgrown_until_generation = tables->last_generation + 1;
}

bool walk_view_was_outgrown(const struct walk_view *view, const struct sample_record *sample)
{
    return (sample->flags & SAMPLE_USED_OUTLINE) && sample->time >= view->outgrown_at &&
           sample->generation < view->outgrown_until_generation;
}

void walk_view_evict(struct walk_view *view, const struct walk_tables *tables,
                     const struct mapping *replacement)
{
    size_t index = first_above(view, replacement->begin);

    view->mapped_at = MAXIMUM(view->mapped_at, replacement->since);
    if (view->outline)
        check_outline(view, tables, replacement);

    while (index < view->mappings.count &&
           view->mappings.items[index].mapping.begin < replacement->end) {
        const struct published_mapping *old = &view->mappings.items[index];

        if (old->mapping.is_anonymous && !replacement->file) {
            index++;
            continue;
        }

        remember(view,
                 (struct evicted_mapping){*old, tables->last_generation + 1, replacement->since});
        vector_remove(&view->mappings, index, 1);
        view->is_dirty = true;
    }
}

void walk_view_set_stepper(struct walk_view *view, const struct runtime_stepper *stepper,
                           bool is_surveyed)
{
    view->stepper = stepper;
    view->is_surveyed = is_surveyed;
    view->is_dirty |= view->mappings.items != NULL;
}

void walk_view_renew(struct walk_view *view, const struct sample_record *sample)
{
    if ((sample->flags & SAMPLE_TABLE_OUTDATED) && view->mappings.items &&
        sample->time >= view->published_at)
        view->is_dirty = true;
}

/* A file that is mapped again in its old place, or a copy of its code, has the same rules. */
static bool has_same_rules(const struct walk_mapping *old, const struct mapping *mapping)
{
    if (!mapping->file)
        return old->is_anonymous;
    return old->file != 0 && old->file == mapping->file->handle && old->bias == mapping->bias;
}

bool walk_view_was_right(const struct walk_view *view, const struct sample_record *sample,
                         uint64_t address, const struct mapping *mapping)
{
    for (size_t i = view->evicted.count; i-- > 0;) {
        const struct evicted_mapping *evicted = &view->evicted.items[i];
        const struct walk_mapping *old = &evicted->published.mapping;

        if (sample->generation >= evicted->end_generation)
            break;
        if (sample->generation >= evicted->published.generation && sample->time >= evicted->time &&
            address >= old->begin && address < old->end && !has_same_rules(old, mapping))
            return false;
    }
    return true;
}

/* Fails if that takes too many ranges. */
static bool outline_with_gaps(const struct mapping_list *mappings, uint64_t least_gap,
                              struct code_outline *outline)
{
    struct outline_range *ranges = outline->ranges;

    outline->count = 0;
    vector_for_each(mappings, mapping) {
        struct outline_range range = range_for(mapping);

        while (outline->count > 0 && range.begin < ranges[outline->count - 1].end + least_gap) {
            outline->count--;
            range.begin = MINIMUM(range.begin, ranges[outline->count].begin);
            range.end = MAXIMUM(range.end, ranges[outline->count].end);
        }
        if (outline->count == OUTLINE_RANGE_LIMIT)
            return false;
        ranges[outline->count++] = range;
    }
    return true;
}

static void renew_outline(struct walk_view *view, const struct address_space *space)
{
    vector_for_each(&view->mappings, entry) {
        if (entry->mapping.is_anonymous && !view->outline)
            view->outline = NEW(struct code_outline);
    }

    uint64_t least_gap = ARCH_PAGE_SIZE;
    while (view->outline && !outline_with_gaps(&space->current, least_gap, view->outline))
        least_gap *= 2;
}

int walk_tables_publish(struct walk_tables *tables, uint32_t pid, struct process_stamp stamp,
                        struct walk_view *view, const struct address_space *space,
                        struct loop_hints hints)
{
    if (!view->is_dirty)
        return 0;

    struct walk_table table = {
        .generation = ++tables->last_generation,
        .stamp = stamp,
        .known_until =
            MAXIMUM(view->mapped_at + RECORD_DELAY, tables->drained_until) - RECORD_DELAY,
        .stepper_mark = view->stepper ? view->stepper->mark : 0,
        .hints = hints,
    };
    vector_for_each(&view->mappings, entry)
        table.mappings[table.count++] = entry->mapping;

    renew_outline(view, space);
    if (view->outline)
        table.outline = *view->outline;

    if (view->is_surveyed)
        kernel_map_set(&tables->steppers_map, &table.stepper_mark, view->stepper);

    view->is_dirty = false;
    view->published_at = tables->drained_until;
    if (kernel_map_set(&tables->map, &pid, &table) == 0)
        return 0;

    walk_tables_withdraw(tables, pid, view);
    return -ENOSPC;
}

void walk_tables_withdraw(struct walk_tables *tables, uint32_t pid, struct walk_view *view)
{
    if (view->mappings.items)
        kernel_map_remove(&tables->map, &pid);
    if (view->is_surveyed)
        kernel_map_remove(&tables->steppers_map, &view->stepper->mark);
    vector_deinit(&view->mappings);
    free(TAKE(view->outline));
    view->is_dirty = false;
}
