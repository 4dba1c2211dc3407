/*
 * Finds the frames that began a parallel region, in a copy of a stack whose registers are not
 * known.
 *
 * The copy also has the remains of calls that have returned. A caller's next call overwrites its
 * return address, which gives those remains a link that no unwound stack has had. So a chain of
 * frames counts only if call_graph.h has each of its links, from an entry up to a root.
 *
 * Remains can pass that test where one call site calls several functions. The worker's clues then
 * rank the chains. If two rank alike, the result is the frames that they share. There is no result
 * if one ranks as high that has a link which has not been seen yet.
 */
#pragma once

#include "daemon/collector/sources/openmp/call_graph.h"
#include "lib/proc/address_space.h"

/* Pages of a stack, in any order. */
struct stack_pages {
    const uint64_t *addresses;
    const char *bytes;
    size_t count;
    /* A bit for each. */
    uint64_t readable;

    /* The process's code, and when the pages were copied. */
    const struct address_space *space;
    uint64_t time;
};

/* What the worker shows of its region. */
struct region_clues {
    /* The instruction that its outermost function is running. */
    uint64_t outlined;
    /* An argument of the region's that points into the frame that began it, or 0. */
    uint64_t argument;
};

struct found_frames {
    VECTOR_FIELDS(struct unwind_frame);
};

/* The frames are leaf first, and mean nothing if the result is ENTRY_UNFIT. */
enum entry_fit stack_search(const struct call_graph *graph, const struct stack_pages *pages,
                            struct region_clues clues, struct found_frames *frames);

/* Where a frame's callee has its return address. */
static inline uint64_t return_address_place(const struct unwind_frame *frame)
{
    return (uint64_t)frame->stack_pointer - ARCH_WORD;
}
