/*
 * One buffer of sites (lib/heap/layout.h), and the process's own index of it. Only a thread that is
 * inside the gate (gate.h) uses it.
 */
#pragma once

#include "shim/heap/tables/blocks.h"

struct sites {
    struct heap_header *header;
    size_t size;
    /* The offset of the newest definition. */
    size_t lowest;

    /* By key, the offset of a site or of a shim_code, or 0. */
    size_t slot_count;
    size_t used_slots;
    struct sites_slot {
        uint64_t key;
        uint32_t offset;
        /* Of a shim_code. */
        uint32_t size;
    } slots[];
};

/* Returns NULL if there is no memory for it. */
struct sites *sites_create(size_t size);
void sites_destroy(struct sites *sites);

static inline struct heap_site *sites_array(const struct sites *sites)
{
    return (struct heap_site *)((char *)sites->header + HEAP_HEADER_SIZE);
}

/* The smallest buffer in which it would be no more full than it is now. */
size_t sites_used_size(const struct sites *sites);

/* The first site stands in for one that is not there. */
struct heap_site *sites_find(const struct sites *sites, uint64_t key);
bool sites_has(const struct sites *sites, uint64_t key);

/* Room for a definition, or NULL. Add it with one of the next two. */
void *sites_reserve(struct sites *sites, size_t size);
void sites_add_code(struct sites *sites, const struct shim_code *code, size_t size);

/* The path needs SITES_OFFSETS_SIZE after its frames. Returns NULL if its code is missing. */
struct heap_site *sites_add_path(struct sites *sites, struct shim_path *path);
#define SITES_OFFSETS_SIZE(python_count) ((python_count) * sizeof(uint32_t))

/* Adds a site of another buffer, without its amounts. With no room, returns the first. */
struct heap_site *sites_copy(struct sites *sites, const struct sites *source, uint64_t key);

/* These change a measure of a site, and of the whole buffer. */
void sites_raise(struct sites *sites, struct heap_site *site, enum heap_measure measure,
                 struct heap_amount amount);
void sites_lower_live(struct sites *sites, const struct holding *holding);

/* Marks the frames that are in code which has been unloaded. */
void sites_note_unloaded(struct sites *sites, uint64_t begin, uint64_t end);

/* Sets HEAP_PARTING to what is live. */
void sites_note_parting(struct sites *sites, uint64_t time);
