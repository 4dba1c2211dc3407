#include "shim/heap/tracker.h"

#include "shim/heap/capture.h"
#include "shim/heap/cpython.h"
#include "shim/heap/gate.h"
#include "shim/heap/libraries.h"
#include "shim/heap/tables/parting.h"
#include "shim/heap/tables/store.h"

/* Unless it returns NULL, the caller must call finish_sample. */
static struct heap_site *begin_sample(struct interlude *interlude, struct heap_amount amount)
{
    if (!amount.bytes || gate_muted || !gate_begin(interlude))
        return NULL;

    struct heap_site *site = capture_site();
    if (!site)
        gate_end(interlude);
    return site;
}

static void make_live(struct heap_site *site, struct heap_amount amount, bool is_followed)
{
    if (is_followed)
        sites_raise(store, site, HEAP_LIVE, amount);
    else
        store_note_problem(HEAP_HAS_LOST_BLOCKS);
}

static void finish_sample(const struct interlude *interlude, struct heap_site *site,
                          struct heap_amount amount, bool is_followed)
{
    sites_raise(store, site, HEAP_ALLOCATED, amount);
    make_live(site, amount, is_followed);
    parting_review();
    gate_leave();
    gate_end(interlude);
}

void *tracker_weigh(void *block, size_t size)
{
    struct heap_amount amount = countdown_weigh(size);
    struct interlude interlude;
    struct heap_site *site = block ? begin_sample(&interlude, amount) : NULL;
    struct holding stale;

    if (!site)
        return block;

    /* The last block at this address may have been freed by a call that has no hook. */
    if (blocks_may_have(block) && blocks_remove(block, &stale))
        sites_lower_live(store, &stale);
    finish_sample(&interlude, site, amount, blocks_add(block, (struct holding){site->key, amount}));
    return block;
}

/* Unless it returns false, the caller must call finish_change. */
static bool begin_change(struct interlude *interlude)
{
    if (!gate_begin(interlude))
        return false;
    if (!gate_enter()) {
        gate_end(interlude);
        return false;
    }

    if (cpython_has_begun_ending())
        parting_note();
    return true;
}

static void finish_change(const struct interlude *interlude)
{
    gate_leave();
    gate_end(interlude);
}

struct holding tracker_release(const void *block)
{
    struct holding holding = {0};
    struct interlude interlude;

    if (!block || !(blocks_find(block) || libraries_has(block)) || !begin_change(&interlude))
        return holding;

    if (blocks_remove(block, &holding))
        sites_lower_live(store, &holding);
    libraries_note_freed(block);
    finish_change(&interlude);
    return holding;
}

void tracker_restore(const void *block, struct holding holding)
{
    struct interlude interlude;

    if (!holding.amount.bytes || !begin_change(&interlude))
        return;

    /* The site may have been dropped meanwhile. */
    struct heap_site *site = sites_find(store, holding.key);
    holding.key = site->key;
    make_live(site, holding.amount, blocks_add(block, holding));
    finish_change(&interlude);
}

void tracker_note_mapped(struct span span, bool is_shared)
{
    struct heap_amount amount = countdown_weigh(span.end - span.begin);
    struct interlude interlude;
    struct heap_site *site = begin_sample(&interlude, amount);

    if (site)
        finish_sample(&interlude, site, amount,
                      ranges_add(span, (struct holding){site->key, amount}, is_shared));
}

static void lower_live(void *sites, const struct holding *holding)
{
    sites_lower_live(sites, holding);
}

void tracker_note_unmapped(struct span span, uint64_t serial)
{
    struct interlude interlude;

    if (!ranges_overlap(span) || !begin_change(&interlude))
        return;

    ranges_cut(span, serial, lower_live, store);
    finish_change(&interlude);
}
