/*
 * Remembers the calls by which a process's threads have entered parallel regions, and finds those
 * calls again in a copy of a stack whose registers are not known.
 *
 * A copy also has the remains of calls that have returned. Those are told apart because each link
 * up to the thread's first frame must have been seen in an unwound stack. A caller's next call
 * overwrites its return address, so the remains then have a link that was never seen.
 */
#pragma once

#include "bpf/openmp_abi.h"
#include "lib/base/hash/table.h"

/* A frame that is realigned, or that calls alloca, has several sizes. */
#define FRAME_SIZE_LIMIT 8

struct call_site {
    uint64_t address;
    /* From its stack pointer to its caller's. Unused ones are 0. */
    uint32_t frame_sizes[FRAME_SIZE_LIMIT];
    /* It calls an OpenMP runtime. */
    bool is_entry;
    /* It has no caller. */
    bool is_root;
};

struct call_link {
    uint64_t caller;
    uint32_t site;
    uint32_t frame_size;
    bool is_inferred;
};

/* A piece of an outlined function that has run under an entry. With an entry of 0, under any. */
struct region_code {
    uint64_t piece;
    uint64_t entry;
    /* With an entry of 0: under how many. */
    uint64_t entry_count;
};

struct call_graph {
    TABLE(struct call_site) sites;
    TABLE(struct call_link) links;
    TABLE(struct region_code) codes;
    /* No entry's address is outside these. */
    uint64_t lowest_entry;
    uint64_t highest_entry;
};

/* Pages of a stack, in any order. */
struct stack_pages {
    const uint64_t *addresses;
    const char *bytes;
    size_t count;
    /* A bit for each. */
    uint64_t readable;
};

struct found_frames {
    VECTOR_FIELDS(struct unwind_frame);
};

enum search_result {
    /* No stack fits, or several do. */
    SEARCH_FAILED,
    /* One fits, but its entry has not been seen to run this code. */
    SEARCH_LIKELY,
    SEARCH_CONFIRMED,
};

void call_graph_init(struct call_graph *graph);
void call_graph_deinit(struct call_graph *graph);

/* The number of its entries, which grows whenever it learns something. */
size_t call_graph_size(const struct call_graph *graph);

/* The frames are leaf first, from an entry to the thread's first frame. */
void call_graph_add_stack(struct call_graph *graph, const struct unwind_frame *frames,
                          size_t count);

/* Notes that a region that began at `entry` has run the instruction at `outlined`. */
void call_graph_add_code(struct call_graph *graph, uint64_t entry, uint64_t outlined);

/* Finds the stack that began the region in which a worker is running `outlined`. */
enum search_result call_graph_search(const struct call_graph *graph,
                                     const struct stack_pages *pages, uint64_t outlined,
                                     struct found_frames *frames);

/* Where a frame's callee has its return address. */
static inline uint64_t return_address_place(const struct unwind_frame *frame)
{
    return frame->stack_pointer - ARCH_WORD;
}
