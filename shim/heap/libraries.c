#include "shim/heap/libraries.h"

#include "lib/base/hash/mix.h"
#include "lib/base/macros.h"
#include "shim/heap/cpython.h"
#include "shim/heap/gate.h"
#include "shim/heap/tables/store.h"

_Atomic uint64_t libraries_salt = HEAP_MAGIC;

/*
 * The link_map may have been sampled too, so its entry has the next address, which has the same
 * place in the filter. The entry has no bytes, and its other members hold the code's addresses.
 */
static const void *entry_for(const void *block)
{
    return (const char *)block + 1;
}

bool libraries_has(const void *block)
{
    return blocks_find(entry_for(block));
}

void libraries_meet(const struct module *module)
{
    const void *entry = entry_for(module->library);

    cpython_meet(module);
    if (!gate_enter())
        return;

    struct holding *known = blocks_find(entry);
    if (known)
        *known = (struct holding){MINIMUM(known->key, module->begin),
                                  {MAXIMUM(known->amount.blocks, module->end)}};
    else
        blocks_add(entry, (struct holding){module->begin, {module->end}});
    gate_leave();
}

void libraries_note_freed(const void *block)
{
    struct holding code;

    if (!blocks_remove(entry_for(block), &code))
        return;

    libraries_salt = hash_mix(libraries_salt, code.key);
    sites_note_unloaded(store, code.key, code.amount.blocks);
    cpython_forget(block);
}
