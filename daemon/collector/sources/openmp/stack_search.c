#include "daemon/collector/sources/openmp/stack_search.h"

/* These bound the work that a stack full of return addresses can cause. */
#define STEP_LIMIT (2 * UNWIND_FRAME_LIMIT)
#define DOUBT_LIMIT 64

struct search {
    const struct call_graph *graph;
    const struct stack_pages *pages;
    struct region_clues clues;
    size_t steps;

    /* What the chains that fit have in common. */
    struct found_frames *found;
    size_t chain_count;
    /* The entry of a chain that the clues confirm. Its address is 0 until there is one. */
    struct unwind_frame confirmed;
    /* The frames of every chain that has been followed to a root, and then of the current one. */
    struct found_frames chains;
    /* Return addresses that may lead on to the true origin, by a link that has not been seen. */
    struct found_frames doubts;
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

static bool is_programs(const struct search *search, uint64_t address)
{
    return openmp_code_at(search->pages->code, address) == OPENMP_CODE_OTHER;
}

/*
 * Where a return address should be, anything but an address of code shows that a frame is gone. A
 * gate only serves to reveal an entry that is not known.
 */
static void doubt_callers(struct search *search, const struct call_site *site,
                          const struct unwind_frame *frame)
{
    const struct stack_pages *pages = search->pages;

    for (size_t i = 0; i < FRAME_SIZE_LIMIT && site->frame_sizes[i]; i++) {
        struct unwind_frame caller = read_caller(pages, frame, site->frame_sizes[i]);

        if (site->is_gate && (call_graph_site(search->graph, caller.address)->address ||
                              !is_programs(search, caller.address)))
            continue;
        if (address_space_find(pages->space, caller.address, pages->time))
            vector_push(&search->doubts, caller);
    }
}

/* Adds the frames to `chains`. Returns whether known links lead from the first to a root. */
static bool follow_links(struct search *search, struct unwind_frame frame)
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
            doubt_callers(search, site, &frame);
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

static void try_entry(struct search *search, const struct call_site *site,
                      struct unwind_frame entry)
{
    uint64_t argument = search->clues.argument;
    enum entry_fit fit = call_graph_fit(search->graph, entry.address, search->clues.outlined);
    bool is_anchored = argument && call_graph_has_argument(search->graph, &entry, argument,
                                                           search->clues.function);
    size_t first = search->chains.count;

    if (!is_anchored && (fit == ENTRY_UNFIT || (argument && !holds(site, &entry, argument))))
        return;
    if (!follow_links(search, entry) || search->chains.count == first) {
        search->chains.count = first;
        return;
    }

    const struct unwind_frame *chain = search->chains.items + first;
    if (search->chain_count++ == 0)
        vector_append(search->found, chain, search->chains.count - first);
    else
        keep_shared_frames(search->found, chain, search->chains.count - first);
    bool has_code = fit == ENTRY_CONFIRMED || search->clues.function;
    if (has_code && (is_anchored || !argument))
        search->confirmed = chain[0];
}

static void try_word(struct search *search, uint64_t place, uint64_t word)
{
    struct unwind_frame frame = {word - 1, place + ARCH_WORD};
    const struct call_site *site = call_graph_site(search->graph, frame.address);

    if (site->is_entry)
        try_entry(search, site, frame);
    else if (site->is_gate && !search->clues.argument && ++search->steps < STEP_LIMIT)
        doubt_callers(search, site, &frame);
}

static bool is_explained(const struct search *search, const struct unwind_frame *doubt)
{
    /* A leader that waits for the end of an outer region overwrites the remains of its inner one.
     */
    if (!is_programs(search, doubt->address) &&
        doubt->stack_pointer < search->confirmed.stack_pointer &&
        call_graph_site(search->graph, search->confirmed.address)->nests)
        return true;

    /* Remains that run into a whole chain were only overwritten by it. */
    vector_for_each(&search->chains, frame) {
        if (is_same_frame(frame, doubt))
            return true;
    }
    return false;
}

static bool is_settled(const struct search *search)
{
    if (!search->confirmed.address || search->steps >= STEP_LIMIT ||
        search->doubts.count > DOUBT_LIMIT)
        return false;

    vector_for_each(&search->doubts, doubt) {
        if (!is_explained(search, doubt))
            return false;
    }
    return true;
}

bool stack_search(const struct call_graph *graph, const struct stack_pages *pages,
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

    bool is_found = frames->count > 0 && is_settled(&search);
    vector_deinit(&search.chains);
    vector_deinit(&search.doubts);
    return is_found;
}
