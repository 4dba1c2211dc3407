/* Walks Toy's chain of frames. The file that includes this must define toy_read. */
#pragma once

#include "lib/base/hash/mix.h"
#include "lib/runtime/toy/state.h"
#include "lib/unwind/rule.h"

UNWIND_INLINE bool toy_read(uint32_t tid, void *destination, uint64_t size, uint64_t address);

UNWIND_INLINE void toy_start(struct toy_walk *walk, const struct runtime_process *process,
                             uint64_t lineage, uint32_t tid)
{
    const struct toy_places *places = (const void *)process->detail;

    walk->lineage = lineage;
    walk->count = 0;
    walk->status = toy_read(tid, &walk->next, sizeof(walk->next), places->current_frame)
                       ? RUNTIME_COMPLETE
                       : RUNTIME_UNREADABLE;
}

/* Returns whether it added a frame. If so, `key` and `function` are that frame's. */
UNWIND_INLINE bool toy_step(struct toy_walk *walk, uint32_t tid)
{
    if (walk->status || !walk->next)
        return false;
    if (walk->count >= RUNTIME_FRAME_LIMIT) {
        walk->status = RUNTIME_TOO_DEEP;
        return false;
    }
    if (!toy_read(tid, &walk->frame, sizeof(walk->frame), walk->next) ||
        !toy_read(tid, &walk->function, sizeof(walk->function), walk->frame.function)) {
        walk->status = RUNTIME_UNREADABLE;
        return false;
    }

    walk->key = hash_mix(hash_mix(walk->lineage, walk->frame.function), walk->function.first_line);
    for (int i = 0; i < TOY_NAME_WORDS; i++)
        walk->key = hash_mix(walk->key, walk->function.name[i]);

    walk->frames[at_most(walk->count++, RUNTIME_FRAME_LIMIT - 1)] = (struct runtime_frame){
        walk->key, walk->frame.anchor, (int32_t)walk->frame.position, walk->frame.anchor != 0};
    walk->next = walk->frame.previous;
    return true;
}
