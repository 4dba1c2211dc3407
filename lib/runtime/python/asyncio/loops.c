#include "lib/runtime/python/asyncio/loops.h"

/* Members of 3.11's _RunningLoopHolder. */
#define HOLDER_LOOP 0
#define HOLDER_PID 8

/* From 3.12, asyncio clears the running loop after a fork. In 3.11 it compares pids instead. */
static uint64_t find_loop(struct heap *heap, uint64_t thread, uint64_t own_pid)
{
    unsigned minor_version = heap->process->layout.minor_version;
    uint64_t member = remote_word(heap->remote, thread + heap->offsets->thread_loop);

    if (minor_version > 12)
        return member;

    uint64_t item =
        heap_dict_item(heap, member, &(struct heap_key){"__asyncio_running_event_loop__"});
    if (minor_version == 12)
        return item;
    return (uint32_t)heap_member(heap, item, HOLDER_PID) == own_pid
               ? heap_member(heap, item, HOLDER_LOOP)
               : 0;
}

void running_loops_add(struct running_loops *loops, struct heap *heap, uint64_t thread,
                       uint64_t own_pid)
{
    uint64_t loop = find_loop(heap, thread, own_pid);

    if (loop && !heap_is_none(heap, loop))
        map_set(&loops->known, loop, loops);
}
