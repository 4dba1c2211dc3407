/*
 * Reads an argument that a region was given. It usually points into the frame that began the
 * region, which tells that frame from the remains of earlier ones. A worker's sample finds where
 * the runtime keeps it. The leader's own samples then read it too, and show where in the frame it
 * points.
 *
 * Neither runtime's structure lies at a fixed place, so each is recognized by its contents.
 */
#pragma once

#include "bpf/sampling/openmp_leader.h"

/* A kmp_team's pointer to the arguments begins a cache line, and points a little way on. */
#define LLVM_LINE_SIZE 64
#define LLVM_TEAM_LINES 24
#define LLVM_INLINE_ARGUMENTS_REACH 256
#define LLVM_ARGUMENT_LIMIT 32
/* The counts of arguments and of threads follow that pointer, and then the region's function. */
#define LLVM_ARGUMENTS_FUNCTION 16

/* The start of GNU's gomp_thread, which is in the thread's static TLS. */
struct gnu_thread {
    uint64_t function;
    uint64_t argument;
    uint64_t team;
    uint64_t work_share;
    uint64_t last_work_share;
    uint32_t number;
    uint32_t level;
    uint32_t active_level;
};

#define GNU_THREAD_PLACES (THREAD_MEMORY_WORDS - sizeof(struct gnu_thread) / ARCH_WORD)

/* By openmp_leader_key. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, OPENMP_LEADER_LIMIT);
    __type(key, uint64_t);
    __type(value, struct argument_source);
} openmp_arguments SEC(".maps");

static long seek_gnu_thread(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    const struct gnu_thread *thread =
        (const void *)&search->words[at_most(index, GNU_THREAD_PLACES)];

    if (thread->level != 1 || thread->active_level != 1 || thread->function || !thread->team ||
        !thread->work_share || !thread->number || thread->number > UINT16_MAX)
        return 0;

    search->source.place = arch_thread_pointer(bpf_get_current_task_btf()) - sizeof(search->words) +
                           index * ARCH_WORD + __builtin_offsetof(struct gnu_thread, argument);
    return 1;
}

static long seek_llvm_arguments(uint32_t line, struct leader_search **context)
{
    struct leader_search *search = *context;
    uint64_t place = search->outermost_team + line * LLVM_LINE_SIZE;
    uint64_t arguments = read_user_word(place);
    if (arguments <= place || arguments - place > LLVM_INLINE_ARGUMENTS_REACH)
        return 0;

    search->source.place = place;
    return 1;
}

/* The innermost frame that an argument points into is most likely the one that passed it. */
static long weigh_argument(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    uint64_t argument = search->words[at_most(index, LLVM_ARGUMENT_LIMIT)];

    if (argument >= search->source.stack_bottom && argument < search->source.stack_top &&
        (!search->argument || argument < search->argument))
        search->argument = argument;
    return 0;
}

/* glibc's control block has the address and the size of the memory that it ends. */
static long seek_stack_block(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    const uint64_t *words = &search->words[at_most(index, CONTROL_BLOCK_WORDS - 2)];

    if (words[0] - 1 >= search->found.pointer || words[1] > search->found.pointer ||
        words[0] + words[1] - search->found.pointer > 2 * ARCH_PAGE_SIZE)
        return 0;

    search->source.stack_bottom = words[0];
    return 1;
}

/* Call after find_leader. Returns the lowest address of the leader's stack, or else `address`. */
__noinline uint64_t find_stack_bottom(uint64_t address)
{
    uint64_t main_top = bpf_get_current_task_btf()->mm->start_stack;
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (main_top - address < MAIN_STACK_REACH)
        return main_top - MAIN_STACK_REACH;

    struct leader_search *search = scratch ? &scratch->search : NULL;
    if (!search || !read_control_block(search, search->found.pointer))
        return address;

    search->source.stack_bottom = address;
    bpf_loop(CONTROL_BLOCK_WORDS - 1, seek_stack_block, &search, 0);
    return at_most(scratch->search.source.stack_bottom, address);
}

/*
 * Reads from the search's `source`, and sets its `function`. Returns 0 if no argument points into
 * the leader's stack.
 */
__noinline uint64_t read_region_argument(void)
{
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (!scratch)
        return 0;

    struct leader_search *search = &scratch->search;
    uint64_t place = search->source.place;
    uint64_t count = 1;

    search->function = 0;
    if (search->source.code == OPENMP_CODE_LLVM) {
        search->function = read_user_word(place + LLVM_ARGUMENTS_FUNCTION);
        count = (uint32_t)read_user_word(place + ARCH_WORD);
        place = read_user_word(place);
    }
    if (count > LLVM_ARGUMENT_LIMIT ||
        bpf_probe_read_user(search->words, at_most(count, LLVM_ARGUMENT_LIMIT) * ARCH_WORD,
                            (void *)place))
        return 0;

    /* Where it stands in for GNU's runtime, its own wrapper is given the function. */
    if (openmp_is_runtime(classify_openmp_code(search->function)))
        search->function = search->words[0];

    search->argument = 0;
    bpf_loop(count, weigh_argument, &search, 0);
    return scratch->search.argument;
}

/*
 * Call in a worker, after find_leader. Returns an argument of the outermost region's, or 0. In
 * GNU's runtime, the worker of a nested region has no way to that.
 */
__noinline uint64_t find_region_argument(uint64_t leader_key, uint64_t stack_bottom)
{
    uint64_t pointer = arch_thread_pointer(bpf_get_current_task_btf());
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (!scratch || !read_thread_start(pointer))
        return 0;

    struct leader_search *search = &scratch->search;
    struct argument_source *source = &search->source;
    uint64_t top = stack_bottom < search->found.pointer ? search->found.pointer : UINT64_MAX;

    *source = (struct argument_source){search->code, 0, stack_bottom, top};
    if (search->code == OPENMP_CODE_LLVM)
        bpf_loop(LLVM_TEAM_LINES, seek_llvm_arguments, &search, 0);
    else if (!bpf_probe_read_user(search->words, sizeof(search->words),
                                  (void *)(pointer - sizeof(search->words))))
        bpf_loop(GNU_THREAD_PLACES + 1, seek_gnu_thread, &search, 0);
    if (!source->place)
        return 0;

    /* A team's workers would contend for the map's lock if each wrote its own place every time. */
    const struct argument_source *known = bpf_map_lookup_elem(&openmp_arguments, &leader_key);
    uint64_t argument = read_region_argument();
    if (argument && (!known || known->code != source->code || known->stack_bottom != stack_bottom ||
                     (known->place != source->place && (source->code == OPENMP_CODE_LLVM ||
                                                        read_user_word(known->place) != argument))))
        bpf_map_update_elem(&openmp_arguments, &leader_key, source, BPF_ANY);
    return argument;
}

/* For any thread of a process with workers. Returns 0 unless it is a leader. */
__noinline uint64_t read_own_region_argument(uint64_t leader_key)
{
    struct openmp_scratch *scratch = find_openmp_scratch();
    const struct argument_source *source = bpf_map_lookup_elem(&openmp_arguments, &leader_key);
    if (!scratch || !source)
        return 0;

    scratch->search.source = *source;
    return read_region_argument();
}
