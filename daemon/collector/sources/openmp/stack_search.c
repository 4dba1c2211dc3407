#include "daemon/collector/sources/openmp/stack_search.h"

/* Bounds the work that a stack full of return addresses can cause. */
#define STEP_LIMIT (2 * UNWIND_FRAME_LIMIT)

/* A return address that may lead on to the true origin, by a link that has not been seen. */
struct doubt {
    struct unwind_frame frame;
    /* It counts against a chain that fits no better than this. */
    enum entry_fit fit;
};

struct search {
    const struct call_graph *graph;
    const struct stack_pages *pages;
    struct region_clues clues;
    size_t steps;

    /* What the chains that fit best have in common. */
    struct found_frames *found;
    enum entry_fit fit;
    /* The frames of every chain that has been followed to a root, and then of the current one. */
    struct found_frames chains;
    VECTOR(struct doubt) doubts;
};

/* The frame that would be the caller, for a frame of this size. Its address is -1 if not copied. */
static struct unwind_frame read_caller(const struct stack_pages *pages,
                                       const struct unwind_frame *frame, uint32_t size)
{
    uint64_t word = 0;

    for (size_t i = 0; i < pages->count; i++) {
        uint64_t offset = return_address_place(frame) + size - pages->addresses[i];

        if (offset <= ARCH_PAGE_SIZE - sizeof(word) && pages->readable >> i & 1)
            memcpy(&word, pages->bytes + i * ARCH_PAGE_SIZE + offset, sizeof(word));
    }
    return (struct unwind_frame){word - 1, (uint64_t)frame->stack_pointer + size};
}

/* The one known link from a frame that the copy bears out, or NULL. */
static const struct call_link *find_link(const struct search *search, const struct call_site *site,
                                         const struct unwind_frame *frame)
{
    const struct call_link *found = NULL;

    for (size_t i = 0; i < FRAME_SIZE_LIMIT && site->frame_sizes[i]; i++) {
        uint64_t caller = read_caller(search->pages, frame, site->frame_sizes[i]).address;
        const struct call_link *link =
            call_graph_link(search->graph, site, site->frame_sizes[i], caller);

        if (link && found)
            return NULL;
        found = link ?: found;
    }
    return found;
}

/* Where a return address should be, anything but an address of code shows that a frame is gone. */
static void doubt_callers(struct search *search, const struct call_site *site,
                          const struct unwind_frame *frame, enum entry_fit fit)
{
    const struct stack_pages *pages = search->pages;

    for (size_t i = 0; i < FRAME_SIZE_LIMIT && site->frame_sizes[i]; i++) {
        struct unwind_frame caller = read_caller(pages, frame, site->frame_sizes[i]);

        if (site->is_gate && call_graph_site(search->graph, caller.address)->is_entry)
            continue;
        if (address_space_find(pages->space, caller.address, pages->time))
            vector_push(&search->doubts, (struct doubt){caller, fit});
    }
}

/* Adds the frames to `chains`. Returns whether known links lead from the first to a root. */
static bool follow_links(struct search *search, struct unwind_frame frame, enum entry_fit fit)
{
    size_t first = search->chains.count;

    for (size_t depth = 0; depth < UNWIND_FRAME_LIMIT && ++search->steps < STEP_LIMIT; depth++) {
        const struct call_site *site = call_graph_site(search->graph, frame.address);
        const struct call_link *link = find_link(search, site, &frame);

        /* The entry was of a nested region, and the outermost is wanted. */
        if (site->is_gate && link)
            search->chains.count = first;
        frame.is_inferred = link && link->is_inferred;
        if (!site->is_gate)
            vector_push(&search->chains, frame);
        if (!link) {
            doubt_callers(search, site, &frame, fit);
            return site->is_root;
        }
        frame =
            (struct unwind_frame){link->caller, (uint64_t)frame.stack_pointer + link->frame_size};
    }
    return false;
}

static bool is_same_frame(const struct unwind_frame *first, const struct unwind_frame *second)
{
    return first->address == second->address && first->stack_pointer == second->stack_pointer;
}

static void keep_shared_frames(struct found_frames *found, const struct unwind_frame *chain,
                               size_t count)
{
    size_t shared = 0;

    while (shared < MINIMUM(count, found->count) &&
           is_same_frame(&chain[count - 1 - shared], &found->items[found->count - 1 - shared]))
        shared++;
    vector_remove(found, 0, found->count - shared);
}

static bool holds(const struct call_site *site, const struct unwind_frame *frame, uint64_t address)
{
    bool is_held = false;

    for (size_t i = 0; i < FRAME_SIZE_LIMIT; i++)
        is_held |= address - frame->stack_pointer < site->frame_sizes[i];
    return is_held;
}

static void try_entry(struct search *search, struct unwind_frame entry)
{
    enum entry_fit fit = call_graph_fit(search->graph, entry.address, search->clues.outlined);
    size_t first = search->chains.count;
    if (fit == ENTRY_UNFIT || fit < search->fit)
        return;

    if (!follow_links(search, entry, fit)) {
        search->chains.count = first;
    } else if (fit == search->fit) {
        keep_shared_frames(search->found, search->chains.items + first,
                           search->chains.count - first);
    } else {
        search->fit = fit;
        search->found->count = 0;
        vector_append(search->found, search->chains.items + first, search->chains.count - first);
    }
}

static void try_word(struct search *search, uint64_t place, uint64_t word)
{
    struct unwind_frame frame = {word - 1, place + ARCH_WORD};
    const struct call_site *site = call_graph_site(search->graph, frame.address);
    uint64_t argument = search->clues.argument;

    if (site->is_entry && (!argument || holds(site, &frame, argument)))
        try_entry(search, frame);
    else if (site->is_gate && (!argument || argument > place) && ++search->steps < STEP_LIMIT)
        doubt_callers(search, site, &frame, ENTRY_POSSIBLE);
}

/* Remains that run into a whole chain were only overwritten by it. */
static bool is_in_doubt(struct search *search)
{
    vector_for_each(&search->doubts, doubt) {
        bool is_explained = doubt->fit < search->fit;

        for (size_t i = 0; !is_explained && i < search->chains.count; i++)
            is_explained = is_same_frame(&search->chains.items[i], &doubt->frame);
        if (!is_explained)
            return true;
    }
    return false;
}

enum entry_fit stack_search(const struct call_graph *graph, const struct stack_pages *pages,
                            struct region_clues clues, struct found_frames *frames)
{
    struct search search = {graph, pages, clues, .found = frames};

    frames->count = 0;
    for (size_t offset = 0; offset < pages->count * ARCH_PAGE_SIZE; offset += ARCH_WORD) {
        size_t page = offset / ARCH_PAGE_SIZE;
        uint64_t word;

        memcpy(&word, pages->bytes + offset, sizeof(word));
        if (word - 1 >= graph->lowest && word - 1 <= graph->highest && pages->readable >> page & 1)
            try_word(&search, pages->addresses[page] + offset % ARCH_PAGE_SIZE, word);
    }

    bool is_found = frames->count > 0 && search.steps < STEP_LIMIT && !is_in_doubt(&search);
    vector_deinit(&search.chains);
    vector_deinit(&search.doubts);
    return is_found ? search.fit : ENTRY_UNFIT;
}
