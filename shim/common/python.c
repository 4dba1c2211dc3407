#include "shim/common/python.h"

#include <string.h>

#include "lib/runtime/python/walker.h"
#include "shim/common/interpreter.h"
#include "shim/common/memory.h"
#include "shim/common/python_code.h"

/*
 * Only what settles the walk, since the rest changes as a function runs. From 3.11 the position is
 * a pointer into the code, and which frames end runs follows from the links between them.
 */
static void note_frame(struct memo *memo, const struct python_layout *layout, uint64_t frame)
{
    if (layout->minor_version < 11) {
        memo_note(memo, frame + layout->frame_code);
        memo_note(memo, frame + layout->frame_entry);
    }
    memo_note(memo, frame + layout->frame_position);
    memo_note(memo, frame + layout->frame_previous);
}

static bool is_readable(struct own_python *python, uint64_t address, uint64_t size)
{
    uint64_t first = address / ARCH_PAGE_SIZE;

    for (uint64_t page = first;
         page <= first + (address % ARCH_PAGE_SIZE + size - 1) / ARCH_PAGE_SIZE; page++) {
        uint64_t *checked = &python->checked_pages[page % PYTHON_CHECKED_PAGES];

        if (*checked != page && !memory_is_readable(page * ARCH_PAGE_SIZE))
            return false;
        *checked = page;
    }
    return true;
}

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    struct own_python *python = (struct own_python *)walk;

    if (address < ARCH_PAGE_SIZE ||
        (python->checks_pages && size > 0 && !is_readable(python, address, size))) {
        memset(destination, 0, size);
        return false;
    }

    if (python->memo && destination == walk->frame_object.bytes)
        note_frame(python->memo, &walk->process.layout, address);
    else if (python->memo && !python->is_identifying)
        memo_note(python->memo, address);
    memcpy(destination, (const void *)address, size);
    return true;
}

/* Without the GIL, a position is found from the code object, so that must be read each time. */
static bool recall_code(struct own_python *python)
{
    struct python_walk *walk = &python->walk;
    struct python_recalled *known =
        &python->recalled[walk->code * HASH_MULTIPLIER >> (64 - PYTHON_RECALLED_BITS)];
    uint64_t frees = *interpreter_frees_at(walk->code);

    if (known->code == walk->code && known->frees == frees && walk->code &&
        !walk->process.layout.code_copies) {
        walk->key = known->key;
        return true;
    }
    if (!python_read_code(walk))
        return false;

    /* A stray pointer may lead to an object that has been freed already. */
    if (!python->checks_pages)
        *known = (struct python_recalled){walk->code, frees, walk->key};
    return true;
}

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    struct own_python *python = (struct own_python *)walk;

    if (python->withholds_code)
        return recall_code(python);

    python->is_identifying = true;
    bool is_code = python_read_code(walk);
    python->has_unsent_code |= is_code && !code_send(walk);
    python->is_identifying = false;
    if (!python->memo)
        return is_code;

    /* This comes first, so that a replay reads nothing of an object that has gone. */
    memo_note(python->memo, (uintptr_t)interpreter_frees_at(walk->code));
    if (is_code && walk->process.layout.code_copies)
        memo_note(python->memo, walk->code + walk->process.layout.code_copies);
    return is_code;
}

/* Begins the walk if this thread is the one that is running the state. */
static bool enter_if_ours(struct python_walk *walk, uint64_t state)
{
    if (!python_start(walk))
        return false;

    python_confine(walk, state);
    while (python_search(walk))
        continue;
    return walk->search.found && python_enter_thread(walk, state);
}

static __attribute__((noinline)) uint64_t walk_thread(struct own_python *python, uint64_t state)
{
    struct python_walk *walk = &python->walk;

    walk->process = interpreter->process;
    interpreter_describe_caller(&walk->thread);
    python->has_unsent_code = false;
    if (python->checks_pages)
        memset(python->checked_pages, 0, sizeof(python->checked_pages));

    bool has_more = enter_if_ours(walk, state);
    for (uint32_t steps = 0; has_more; steps++) {
        if (steps == PYTHON_STEP_LIMIT)
            walk->status = RUNTIME_TOO_DEEP;
        has_more = python_step(walk);
    }

    uint64_t key = code_mix_frames(walk->lineage, walk);
    if (python->memo && walk->status != RUNTIME_UNREADABLE && !python->has_unsent_code)
        memo_keep(python->memo, (struct memo_result){key, walk->count});
    return key;
}

uint64_t python_own_state(void)
{
    const struct interpreter *found = interpreter;

    return found && found->is_alive() ? (uintptr_t)found->own_thread() : 0;
}

uint64_t python_walk_own(struct own_python *python, uint64_t state, uint64_t salt,
                         bool needs_frames)
{
    struct memo_result known = {0};

    python->walk.lineage = salt;
    if (state && (!python->memo || !memo_replay(python->memo, salt, state, &known) || needs_frames))
        return walk_thread(python, state);

    python->walk.count = (uint32_t)known.detail;
    python->walk.status = RUNTIME_COMPLETE;
    return known.key;
}
