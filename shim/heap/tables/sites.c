#include "shim/heap/tables/sites.h"

#include <unistd.h>

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"
#include "shim/common/memory.h"
#include "shim/common/sharing.h"

/* The index is full when half of its slots are in use. */
#define BYTES_PER_SLOT 512UL

static size_t index_size(size_t slot_count)
{
    return sizeof(struct sites) + slot_count * sizeof(struct sites_slot);
}

struct sites *sites_create(size_t size)
{
    struct sites *sites = memory_map(index_size(size / BYTES_PER_SLOT));
    if (!sites)
        return NULL;

    *sites = (struct sites){sharing_create(size), size, size, size / BYTES_PER_SLOT};
    if (!sites->header) {
        sites_destroy(sites);
        return NULL;
    }

    sites->header->version = HEAP_VERSION;
    sites->header->pid = (uint64_t)getpid();
    sites->header->site_count = 1;
    return sites;
}

void sites_destroy(struct sites *sites)
{
    if (sites->header)
        memory_unmap(sites->header, sites->size);
    memory_unmap(sites, index_size(sites->slot_count));
}

static void *at(const struct sites *sites, size_t offset)
{
    return (char *)sites->header + offset;
}

static uint32_t offset_of(const struct sites *sites, const void *address)
{
    return (uint32_t)((const char *)address - (const char *)sites->header);
}

static size_t end_of_array(const struct sites *sites)
{
    return HEAP_HEADER_SIZE + sites->header->site_count * sizeof(struct heap_site);
}

size_t sites_used_size(const struct sites *sites)
{
    return MAXIMUM(end_of_array(sites) + sites->size - sites->lowest,
                   2 * sites->used_slots * BYTES_PER_SLOT);
}

/* The slot that has this key, or else an empty one. */
static struct sites_slot *find_slot(const struct sites *sites, uint64_t key)
{
    for (uint64_t probe = key * HASH_MULTIPLIER >> 32;; probe++) {
        const struct sites_slot *slot = &sites->slots[probe & (sites->slot_count - 1)];

        if (!slot->offset || slot->key == key)
            return (struct sites_slot *)slot;
    }
}

bool sites_has(const struct sites *sites, uint64_t key)
{
    return find_slot(sites, key)->offset;
}

struct heap_site *sites_find(const struct sites *sites, uint64_t key)
{
    struct sites_slot slot = *find_slot(sites, key);

    return slot.offset && !slot.size ? at(sites, slot.offset) : sites_array(sites);
}

void *sites_reserve(struct sites *sites, size_t size)
{
    size = (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
    if (end_of_array(sites) + sizeof(struct heap_site) + size > sites->lowest ||
        2 * sites->used_slots >= sites->slot_count)
        return NULL;

    sites->lowest -= size;
    return at(sites, sites->lowest);
}

static void add_to_index(struct sites *sites, uint64_t key, const void *entry, size_t size)
{
    struct sites_slot *slot = find_slot(sites, key);

    sites->used_slots++;
    slot->key = key;
    slot->size = (uint32_t)size;
    __atomic_store_n(&slot->offset, offset_of(sites, entry), __ATOMIC_RELEASE);
}

void sites_add_code(struct sites *sites, const struct shim_code *code, size_t size)
{
    add_to_index(sites, code->key, code, size);
}

struct heap_site *sites_add_path(struct sites *sites, struct shim_path *path)
{
    const struct runtime_frame *frames = shim_path_python(path);
    uint32_t *offsets = (uint32_t *)(frames + path->python_count);
    struct heap_site *site = &sites_array(sites)[sites->header->site_count];

    for (size_t i = 0; i < path->python_count; i++) {
        offsets[i] = find_slot(sites, frames[i].key)->offset;
        if (!offsets[i])
            return NULL;
    }

    *site = (struct heap_site){.key = path->key, .origin.path = offset_of(sites, path)};
    sites->header->site_count++;
    add_to_index(sites, path->key, site, 0);
    return site;
}

static void copy_code(struct sites *sites, const struct sites *source, uint64_t key)
{
    struct sites_slot slot = *find_slot(source, key);
    void *code = sites_has(sites, key) ? NULL : sites_reserve(sites, slot.size);

    if (code)
        sites_add_code(sites, memcpy(code, at(source, slot.offset), slot.size), slot.size);
}

static struct heap_site *copy_site(struct sites *sites, const struct sites *source,
                                   const struct heap_site *original)
{
    const struct shim_path *path = at(source, original->origin.path);
    const struct runtime_frame *frames = shim_path_python(path);
    size_t size = (size_t)((const char *)(frames + path->python_count) - (const char *)path);

    for (size_t i = 0; i < path->python_count; i++)
        copy_code(sites, source, frames[i].key);

    void *copy = sites_reserve(sites, size + SITES_OFFSETS_SIZE(path->python_count));
    struct heap_site *site = copy ? sites_add_path(sites, memcpy(copy, path, size)) : NULL;
    if (site) {
        site->origin.unloaded_count = original->origin.unloaded_count;
        site->origin.is_inherited =
            original->origin.is_inherited || source->header->pid != sites->header->pid;
    }
    return site;
}

struct heap_site *sites_copy(struct sites *sites, const struct sites *source, uint64_t key)
{
    if (!sites_has(sites, key) && sites_has(source, key))
        copy_site(sites, source, sites_find(source, key));
    return sites_find(sites, key);
}

void sites_raise(struct sites *sites, struct heap_site *site, enum heap_measure measure,
                 struct heap_amount amount)
{
    heap_amount_add(&site->amounts[measure], amount);
    heap_amount_add(&sites->header->amounts[measure], amount);
}

void sites_lower_live(struct sites *sites, const struct holding *holding)
{
    struct heap_amount *own = &sites_find(sites, holding->key)->amounts[HEAP_LIVE];
    struct heap_amount *all = &sites->header->amounts[HEAP_LIVE];

    *own = heap_amount_less(*own, holding->amount);
    *all = heap_amount_less(*all, holding->amount);
}

void sites_note_unloaded(struct sites *sites, uint64_t begin, uint64_t end)
{
    for (size_t i = 1; i < sites->header->site_count; i++) {
        struct heap_site *site = &sites_array(sites)[i];
        const struct shim_path *path = at(sites, site->origin.path);

        for (uint32_t frame = site->origin.unloaded_count; frame < path->native_count; frame++) {
            if (shim_path_native(path)[frame].address - begin < end - begin)
                site->origin.unloaded_count = (uint16_t)(frame + 1);
        }
    }
}

void sites_note_parting(struct sites *sites, uint64_t time)
{
    struct heap_header *header = sites->header;

    for (size_t i = 0; i < header->site_count; i++)
        sites_array(sites)[i].amounts[HEAP_PARTING] = sites_array(sites)[i].amounts[HEAP_LIVE];
    header->amounts[HEAP_PARTING] = header->amounts[HEAP_LIVE];
    header->parted_at = time;
}
