#include "daemon/collector/walk_tables.h"

#include <bpf/bpf.h>

#include "lib/base/clock.h"

/*
 * Where one file has replaced another, more may follow. Until a mapping there has lasted this long,
 * BPF is not told of it, and its samples go to the inspector, which is never out of date.
 */
#define SETTLING_TIME (2 * SECOND)

static bool overlaps(uint64_t begin, uint64_t end, const struct mapping *mapping)
{
    return begin < mapping->end && mapping->begin < end;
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
                   struct walk_mapping added, const struct mapping *mapping, uint64_t now)
{
    struct published_mapping entry = {added, tables->last_generation + 1};

    if (mapping->until != FOREVER || added.file == 0)
        return;
    if (overlaps(view->stale.begin, view->stale.end, mapping) &&
        now < mapping->since + SETTLING_TIME)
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

static void mark_stale(struct walk_view *view, const struct walk_mapping *old, uint64_t time,
                       uint64_t generation)
{
    bool is_recent = view->stale.generation && time < view->stale.latest + SETTLING_TIME;

    view->stale.begin = is_recent ? MINIMUM(view->stale.begin, old->begin) : old->begin;
    view->stale.end = is_recent ? MAXIMUM(view->stale.end, old->end) : old->end;
    view->stale.since = is_recent ? view->stale.since : time;
    view->stale.latest = time;
    view->stale.generation = generation;
}

void walk_view_evict(struct walk_view *view, const struct walk_tables *tables,
                     const struct mapping *replacement)
{
    size_t index = first_above(view, replacement->begin);

    while (index < view->mappings.count &&
           view->mappings.items[index].mapping.begin < replacement->end) {
        const struct published_mapping *old = &view->mappings.items[index];

        if (old->mapping.is_anonymous && !replacement->file) {
            index++;
            continue;
        }

        mark_stale(view, &old->mapping, replacement->since, tables->last_generation + 1);
        vector_remove(&view->mappings, index, 1);
        view->is_dirty = true;
    }
}

bool walk_view_was_right(const struct walk_view *view, uint64_t generation, uint64_t address,
                         const struct mapping *mapping)
{
    return generation >= view->stale.generation || mapping->since < view->stale.since ||
           address < view->stale.begin || address >= view->stale.end;
}

int walk_tables_publish(struct walk_tables *tables, uint32_t pid, struct process_stamp stamp,
                        struct walk_view *view)
{
    if (!view->is_dirty)
        return 0;

    struct walk_table table = {.generation = ++tables->last_generation, .stamp = stamp};
    vector_for_each(&view->mappings, entry)
        table.mappings[table.count++] = entry->mapping;

    view->is_dirty = false;
    if (bpf_map_update_elem(tables->map, &pid, &table, BPF_ANY) == 0)
        return 0;

    walk_tables_withdraw(tables, pid, view);
    return -ENOSPC;
}

void walk_tables_withdraw(struct walk_tables *tables, uint32_t pid, struct walk_view *view)
{
    if (view->mappings.items)
        bpf_map_delete_elem(tables->map, &pid);
    vector_deinit(&view->mappings);
    view->is_dirty = false;
}
