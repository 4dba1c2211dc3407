#include "shim/heap/capture.h"

#include "lib/base/hash/mix.h"
#include "shim/common/memory.h"
#include "shim/common/path.h"
#include "shim/heap/cpython.h"
#include "shim/heap/gate.h"
#include "shim/heap/libraries.h"
#include "shim/heap/tables/store.h"

/* Threads share these, so that one that seldom allocates takes no memory, and none needs cleaning
 * up. */
struct walker {
    struct native_walk native;
    struct own_python python;
};

static struct walker *walkers[GATE_WALKER_COUNT];
static THREAD_LOCAL struct own_stack stack;

static uint64_t walk_python(struct walker *walker, uint64_t state, bool is_sending)
{
    walker->python.withholds_code = !is_sending;
    walker->python.checks_pages =
        walker->native.is_in_handler || walker->native.status != UNWIND_WHOLE;
    return python_walk_own(&walker->python, state, HEAP_MAGIC, true);
}

static bool has_all_code(const struct python_walk *python)
{
    for (size_t i = 0; i < python->count; i++) {
        if (!sites_has(store, python->frames[i].key))
            return false;
    }
    return true;
}

static struct heap_site *add_site(struct walker *walker, uint64_t state, uint64_t key)
{
    const struct python_walk *python = &walker->python.walk;

    store_make_room();
    if (!has_all_code(python))
        walk_python(walker, state, true);

    struct shim_path *path = sites_reserve(store, path_size(&walker->native, python) +
                                                      SITES_OFFSETS_SIZE(python->count));
    if (!path)
        return sites_array(store);

    path_write(path, key, &walker->native, python);
    return sites_add_path(store, path) ?: sites_array(store);
}

/* Only a stack that has new code objects is walked again, inside the gate, to store them. */
static struct heap_site *capture_with(struct walker *walker)
{
    walker->native.stack = &stack;
    walker->native.meet_module = libraries_meet;

    uint64_t key = native_walk(&walker->native, libraries_salt, true);
    uint64_t state = cpython_own_state(&walker->native);
    key = hash_mix(key, walk_python(walker, state, false));
    if (!gate_enter())
        return NULL;

    store_await_reader();
    key = hash_mix(key, store_generation);
    return sites_has(store, key) ? sites_find(store, key) : add_site(walker, state, key);
}

struct heap_site *capture_site(void)
{
    static _Atomic bool is_hidden;
    unsigned number = gate_claim_walker();
    struct heap_site *site = NULL;

    if (!is_hidden)
        native_hide_library(capture_site);
    is_hidden = true;

    walkers[number] = walkers[number] ?: memory_map(sizeof(struct walker));
    if (walkers[number])
        site = capture_with(walkers[number]);
    else if (gate_enter())
        site = sites_array(store);
    gate_release_walker(number);
    return site;
}
