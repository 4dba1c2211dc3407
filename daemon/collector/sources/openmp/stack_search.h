/*
 * Finds the frames that began a parallel region, in a copy of a stack whose registers are not
 * known.
 *
 * The copy also has the remains of calls that have returned. A caller's next call overwrites its
 * return address, which gives those remains a link that no unwound stack has had. So a chain of
 * frames counts only if call_graph.h has each of its links, from an entry up to a root.
 *
 * Remains can pass that test where one call site calls several functions. So the entry must also
 * have been seen to run the worker's code, and with the region's argument at exactly this place in
 * its frame. If the region has no argument, the copy must be the whole stack, so that the live
 * chain is in it too. If another chain could be the live one, the result is the frames that they
 * share. There is no result if such a chain has a link which has not been seen yet.
 */
#pragma once

#include "bpf/openmp_abi.h"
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
    const struct openmp_process *code;
    uint64_t time;
};

/* What the worker shows of its region. */
struct region_clues {
    /* The instruction that its outermost function is running. */
    uint64_t outlined;
    /* An argument of the region's that points into the stack, or 0 if the pages are all of it. */
    uint64_t argument;
    /* With an argument: the region's function, if the runtime keeps it. */
    uint64_t function;
};

struct found_frames {
    VECTOR_FIELDS(struct unwind_frame);
};

/* The frames are leaf first, and mean nothing if the result is false. */
bool stack_search(const struct call_graph *graph, const struct stack_pages *pages,
                  struct region_clues clues, struct found_frames *frames);

/* Where a frame's callee has its return address. */
static inline uint64_t return_address_place(const struct unwind_frame *frame)
{
    return (uint64_t)frame->stack_pointer - ARCH_WORD;
}
