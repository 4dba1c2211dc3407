/*
 * Reads an argument that the current worker's region was given. It usually points into the frame
 * that began the region, which tells that frame from the remains of earlier ones.
 *
 * Neither runtime's structure lies at a fixed place, so each is recognized by its contents.
 */
#pragma once

#include "bpf/sampling/openmp_leader.h"

/* A kmp_team's pointer to the arguments begins a cache line, and points a little way on. */
#define LLVM_THREAD_TEAM 64
#define LLVM_LINE_SIZE 64
#define LLVM_TEAM_LINES 24
#define LLVM_INLINE_ARGUMENTS_REACH 256
#define LLVM_ARGUMENT_LIMIT 32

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

static long seek_gnu_thread(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    const struct gnu_thread *thread =
        (const void *)&search->words[at_most(index, GNU_THREAD_PLACES)];

    if (thread->level != 1 || thread->active_level != 1 || thread->function || !thread->team ||
        !thread->work_share || !thread->number || thread->number > UINT16_MAX)
        return 0;

    search->argument = thread->argument;
    return 1;
}

static long seek_llvm_arguments(uint32_t line, struct leader_search **context)
{
    struct leader_search *search = *context;
    uint64_t place = search->team + line * LLVM_LINE_SIZE;
    uint64_t arguments = read_user_word(place);
    if (arguments <= place || arguments - place > LLVM_INLINE_ARGUMENTS_REACH)
        return 0;

    uint64_t count = (uint32_t)read_user_word(place + ARCH_WORD);
    if (count <= LLVM_ARGUMENT_LIMIT &&
        !bpf_probe_read_user(search->words, at_most(count, LLVM_ARGUMENT_LIMIT) * ARCH_WORD,
                             (void *)arguments))
        search->argument_count = count;
    return 1;
}

/* The innermost frame that an argument points into is most likely the one that passed it. */
static long weigh_llvm_argument(uint32_t index, struct leader_search **context)
{
    struct leader_search *search = *context;
    uint64_t argument = search->words[at_most(index, LLVM_ARGUMENT_LIMIT)];

    if (argument >= search->stack_bottom && argument < search->stack_top &&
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

    search->stack_bottom = words[0];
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

    search->stack_bottom = address;
    bpf_loop(CONTROL_BLOCK_WORDS - 1, seek_stack_block, &search, 0);
    return scratch->search.stack_bottom < address ? scratch->search.stack_bottom : address;
}

/*
 * Call after find_leader. Returns 0 if there is none, or if the worker is in a
 * nested region, whose arguments say nothing of the outermost one.
 */
__noinline uint64_t read_region_argument(uint64_t stack_bottom)
{
    uint64_t pointer = arch_thread_pointer(bpf_get_current_task_btf());
    struct openmp_scratch *scratch = find_openmp_scratch();
    if (!scratch || !read_thread_start(pointer))
        return 0;

    struct leader_search *search = &scratch->search;
    search->team = read_user_word(search->argument + LLVM_THREAD_TEAM);
    search->stack_bottom = stack_bottom;
    search->stack_top = stack_bottom < search->found.pointer ? search->found.pointer : UINT64_MAX;
    search->argument = 0;
    search->argument_count = 0;

    if (search->code == OPENMP_CODE_GNU) {
        if (!bpf_probe_read_user(search->words, sizeof(search->words),
                                 (void *)(pointer - sizeof(search->words))))
            bpf_loop(GNU_THREAD_PLACES + 1, seek_gnu_thread, &search, 0);
    } else if (search->team == search->outermost_team) {
        bpf_loop(LLVM_TEAM_LINES, seek_llvm_arguments, &search, 0);
        bpf_loop(scratch->search.argument_count, weigh_llvm_argument, &search, 0);
    }
    return scratch->search.argument;
}
