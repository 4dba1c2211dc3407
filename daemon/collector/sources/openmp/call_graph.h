/*
 * Remembers the calls by which a process's threads have entered parallel regions, as unwound stacks
 * have shown them. stack_search.h finds those calls again in a copy of a stack.
 */
#pragma once

#include "lib/base/hash/table.h"
#include "lib/unwind/state.h"

/* A frame that is realigned, or that calls alloca, has several sizes. */
#define FRAME_SIZE_LIMIT 8

struct call_site {
    uint64_t address;
    /* From its stack pointer to its caller's. Unused ones are 0. */
    uint32_t frame_sizes[FRAME_SIZE_LIMIT];
    /* It calls an OpenMP runtime. */
    bool is_entry;
    /* An entry under which the program's code has run. Others may only ask the runtime something.
     */
    bool runs_code;
    /* It is in the runtime, and its caller is such an entry. */
    bool is_gate;
    /* It has no caller. */
    bool is_root;
    /* An entry under which another region has begun. */
    bool nests;
    /* The first and last pieces of code that an entry's own region has run. */
    uint64_t first_piece;
    uint64_t last_piece;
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

/* How far above its stack pointer an entry's region has had its argument. */
struct argument_place {
    uint64_t entry;
    uint64_t offset;
    uint64_t function;
};

/* What a leader's stack shows of its outermost region. */
struct region_sighting {
    /* The index of the outermost frame that calls a runtime. */
    size_t entry;
    /* An instruction that the region's outermost function was running, or 0. */
    uint64_t outlined;
    /* The same for the innermost region, if that is a nested one. */
    uint64_t nested;
    /* An argument of the region's that points into the stack, or 0. */
    uint64_t argument;
    /* The region's function, as the runtime has it, or 0. */
    uint64_t function;
};

struct call_graph {
    TABLE(struct call_site) sites;
    TABLE(struct call_link) links;
    TABLE(struct region_code) codes;
    TABLE(struct argument_place) arguments;
    /* No entry or gate is outside these addresses. */
    uint64_t lowest;
    uint64_t highest;
};

/* What the code that a worker is running says of an entry. */
enum entry_fit {
    ENTRY_UNFIT,
    /* It has not been seen to run this code, but nor has one other entry alone. */
    ENTRY_POSSIBLE,
    ENTRY_CONFIRMED,
};

void call_graph_init(struct call_graph *graph);
void call_graph_deinit(struct call_graph *graph);

/* The number of its items, which grows whenever it learns something. */
size_t call_graph_size(const struct call_graph *graph);

/* Learns from a leader's frames, from one that is no leaf up to the root. */
void call_graph_add(struct call_graph *graph, const struct unwind_frame *frames, size_t count,
                    struct region_sighting region);

/* One that is not known is all zeros. These pointers are valid until the graph changes. */
const struct call_site *call_graph_site(const struct call_graph *graph, uint64_t address);

/* NULL if it has not been seen. */
const struct call_link *call_graph_link(const struct call_graph *graph,
                                        const struct call_site *site, uint32_t frame_size,
                                        uint64_t caller);

enum entry_fit call_graph_fit(const struct call_graph *graph, uint64_t entry, uint64_t outlined);

/* Whether the entry has been seen with this function, and an argument at this place in its frame.
 */
bool call_graph_has_argument(const struct call_graph *graph, const struct unwind_frame *entry,
                             uint64_t argument, uint64_t function);
