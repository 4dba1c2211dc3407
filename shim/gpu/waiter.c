#include "shim/gpu/waiter.h"

#include <string.h>

#include "lib/base/hash/mix.h"
#include "lib/runtime/python/walker.h"
#include "shim/common/interpreter.h"
#include "shim/common/python_code.h"

#define RETRY_LIMIT 2

UNWIND_INLINE bool python_read(const struct python_walk *walk, void *destination, uint64_t size,
                               uint64_t address)
{
    return mirror_read(&((struct waiter *)walk)->mirror, destination, size, address);
}

static bool ends_with(const struct python_walk *walk, const struct python_part *part,
                      const char *suffix)
{
    size_t length = strlen(suffix);
    char end[32];

    return part->width == 1 && part->size >= length &&
           python_read(walk, end, length, part->address + part->size - length) &&
           memcmp(end, suffix, length) == 0;
}

static bool is_named(const struct python_walk *walk, const char *name)
{
    return walk->name.size == strlen(name) && ends_with(walk, &walk->name, name);
}

/* The engine was called from backward() and grad() themselves until PyTorch 2.3. */
static enum waiter_rank rank_code(const struct python_walk *walk)
{
    bool is_backward = is_named(walk, "backward") || ends_with(walk, &walk->name, ".backward");

    if (is_named(walk, "_engine_run_backward") ||
        ((is_backward || is_named(walk, "grad")) &&
         ends_with(walk, &walk->file, "autograd/__init__.py")))
        return WAITER_IN_AUTOGRAD;
    return is_backward ? WAITER_BY_NAME : WAITER_NOT;
}

/* The entry for a place, or the one to give to it. */
static struct waiter_code *find_known(struct waiter *waiter, uint64_t place)
{
    struct waiter_code *pair = &waiter->known[place % (WAITER_CODE_COUNT / 2) * 2];

    if (pair[0].place == place || pair[1].place == place)
        return &pair[pair[1].place == place];

    pair[1] = pair[0];
    return pair;
}

UNWIND_INLINE bool python_identify(struct python_walk *walk)
{
    struct waiter *waiter = (struct waiter *)walk;
    uint64_t place = hash_mix(walk->lineage, walk->code);
    uint64_t check = hash_mix(place, *interpreter_frees_at(walk->code));
    struct waiter_code *known = find_known(waiter, place);
    uint16_t copies = walk->process.layout.code_copies;

    if (known->check != check) {
        if (!python_read_code(walk))
            return false;
        *known =
            (struct waiter_code){place, code_send(walk) ? check : 0, walk->key, rank_code(walk)};
        /* The next pass will not need these strings, and so takes them out of the mirror. */
        waiter->version = 0;
    } else if (copies) {
        /* This is the only member that the walker looks at. */
        python_read(walk, &walk->code_object.bytes[copies], sizeof(uint64_t), walk->code + copies);
    }

    walk->key = known->key;
    waiter->rank = known->rank;
    return true;
}

/* Walks at most `limit` frames of a thread. Returns the rank of the innermost. */
static enum waiter_rank walk_thread(struct waiter *waiter, uint64_t thread, uint32_t limit)
{
    struct python_walk *walk = &waiter->walk;
    enum waiter_rank rank = WAITER_NOT;

    walk->status = RUNTIME_COMPLETE;
    if (!python_enter_thread(walk, thread))
        return WAITER_NOT;

    bool has_more = true;
    for (uint32_t steps = 0; has_more && walk->count < limit && steps < PYTHON_STEP_LIMIT;
         steps++) {
        has_more = python_step(walk);
        if (walk->count == 1)
            rank = waiter->rank;
    }
    return rank;
}

/* Whether a state is the calling thread's. From 3.13, following its anchor would cost too much. */
static bool is_ours(struct waiter *waiter, uint64_t state)
{
    struct python_walk *walk = &waiter->walk;
    const struct python_layout *layout = &walk->process.layout;
    bool is_own = python_read_word(walk, state + layout->thread_id) == walk->thread.id;

    if (!layout->thread_cframe)
        return is_own;

    uint64_t anchor = python_read_word(walk, state + layout->thread_cframe);
    if (python_is_within_state(state, anchor) || !python_is_on_stack(&walk->thread, anchor, is_own))
        return false;

    if (!waiter->running_state || anchor < waiter->running_anchor) {
        waiter->running_state = state;
        waiter->running_anchor = anchor;
    }
    return true;
}

/* The state of the only thread of the highest rank, or 0. */
static uint64_t find_waiter(struct waiter *waiter)
{
    struct python_walk *walk = &waiter->walk;
    const struct python_layout *layout = &walk->process.layout;
    uint64_t next = python_read_word(walk, walk->process.runtime + layout->runtime_interpreters);
    enum waiter_rank best = WAITER_NOT;
    uint64_t found = 0;
    uint64_t thread = 0;

    for (uint32_t steps = 0; thread || next; steps++) {
        if (steps == PYTHON_THREAD_LIMIT)
            return 0;
        if (!thread) {
            thread = python_read_word(walk, next + layout->interpreter_threads);
            next = python_read_word(walk, next + layout->interpreter_next);
            continue;
        }

        enum waiter_rank rank =
            is_ours(waiter, thread) ? WAITER_NOT : walk_thread(waiter, thread, 1);
        if (rank >= best)
            found = rank > best ? thread : 0;
        best = MAXIMUM(best, rank);
        thread = python_read_word(walk, thread + layout->thread_next);
    }
    return found;
}

static uint64_t walk_waiter(struct waiter *waiter)
{
    struct python_walk *walk = &waiter->walk;

    mirror_begin_pass(&waiter->mirror);
    interpreter_describe_caller(&walk->thread);
    waiter->running_state = 0;
    uint64_t thread = find_waiter(waiter);
    if (!thread || !walk_thread(waiter, thread, RUNTIME_FRAME_LIMIT) || walk->status)
        walk->count = 0;
    return walk->count > 0 ? code_mix_frames(walk->lineage, walk) : 0;
}

uint64_t waiter_walk(struct waiter *waiter, uint64_t salt, bool needs_frames)
{
    if (!interpreter)
        return 0;

    uint64_t version = hash_mix(salt, interpreter_free_count);
    if (!mirror_refresh(&waiter->mirror) && waiter->version == version && !needs_frames)
        return waiter->key;

    bool is_expected = waiter->key || !waiter->walk.lineage;
    waiter->walk.process = interpreter->process;
    waiter->walk.lineage = salt;
    waiter->version = version;
    waiter->key = walk_waiter(waiter);

    /* The list of threads may have changed while it was being read. */
    for (int i = 0;
         i < RETRY_LIMIT && is_expected && !waiter->key && mirror_refresh(&waiter->mirror); i++)
        waiter->key = walk_waiter(waiter);
    return waiter->key;
}
