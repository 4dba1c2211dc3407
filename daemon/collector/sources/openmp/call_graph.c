#include "daemon/collector/sources/openmp/call_graph.h"

/* Compilers align functions, so two seldom share a piece. */
#define PIECE_SIZE 16

/* Bounds the work that a stack full of return addresses can cause. */
#define SEARCH_STEP_LIMIT (4 * UNWIND_FRAME_LIMIT)

struct search {
    const struct call_graph *graph;
    const struct stack_pages *pages;
    size_t steps;
};

void call_graph_init(struct call_graph *graph)
{
    *graph = (struct call_graph){.lowest_entry = UINT64_MAX};
    table_init_keyed(&graph->sites, offsetof(struct call_site, frame_sizes));
    table_init_keyed(&graph->links, offsetof(struct call_link, is_inferred));
    table_init_keyed(&graph->codes, offsetof(struct region_code, entry_count));
}

void call_graph_deinit(struct call_graph *graph)
{
    table_deinit(&graph->sites);
    table_deinit(&graph->links);
    table_deinit(&graph->codes);
}

size_t call_graph_size(const struct call_graph *graph)
{
    return graph->sites.count + graph->links.count + graph->codes.count;
}

static struct call_site *add_site(struct call_graph *graph, uint64_t address)
{
    uint32_t index = table_intern(&graph->sites, &(struct call_site){address});

    return &graph->sites.items[index];
}

static void add_link(struct call_graph *graph, const struct unwind_frame *frame)
{
    struct call_site *site = add_site(graph, frame->address);
    uint64_t size = (uint64_t)frame[1].stack_pointer - frame->stack_pointer;
    size_t place = 0;

    while (place < FRAME_SIZE_LIMIT && site->frame_sizes[place] && site->frame_sizes[place] != size)
        place++;
    if (place == FRAME_SIZE_LIMIT || size == 0 || size > UINT32_MAX)
        return;

    struct call_link link = {frame[1].address, (uint32_t)(site - graph->sites.items),
                             (uint32_t)size, frame->is_inferred};
    site->frame_sizes[place] = link.frame_size;
    table_intern(&graph->links, &link);
}

void call_graph_add_stack(struct call_graph *graph, const struct unwind_frame *frames, size_t count)
{
    /* A return address alone does not name a stepped frame. */
    for (size_t i = 0; i < count; i++) {
        if (frames[i].is_stepped)
            return;
    }

    for (size_t i = 0; i + 1 < count; i++)
        add_link(graph, &frames[i]);
    add_site(graph, frames[count - 1].address)->is_root = true;
    add_site(graph, frames[0].address)->is_entry = true;
    graph->lowest_entry = MINIMUM(graph->lowest_entry, frames[0].address);
    graph->highest_entry = MAXIMUM(graph->highest_entry, frames[0].address);
}

void call_graph_add_code(struct call_graph *graph, uint64_t entry, uint64_t outlined)
{
    struct region_code code = {outlined / PIECE_SIZE, entry};
    if (table_find(&graph->codes, &code))
        return;

    table_intern(&graph->codes, &code);
    uint32_t any = table_intern(&graph->codes, &(struct region_code){code.piece});
    graph->codes.items[any].entry_count++;
}

/* Returns 0 for a word that was not copied. */
static uint64_t read_word(const struct stack_pages *pages, uint64_t address)
{
    uint64_t word = 0;

    for (size_t i = 0; i < pages->count; i++) {
        uint64_t offset = address - pages->addresses[i];

        if (offset <= ARCH_PAGE_SIZE - sizeof(word) && pages->readable >> i & 1)
            memcpy(&word, pages->bytes + i * ARCH_PAGE_SIZE + offset, sizeof(word));
    }
    return word;
}

/* The one known link from a site that the copy bears out, or NULL. */
static const struct call_link *find_link(const struct search *search, uint32_t site,
                                         const struct unwind_frame *frame)
{
    const struct call_graph *graph = search->graph;
    const uint32_t *sizes = graph->sites.items[site].frame_sizes;
    uint32_t found = 0;

    for (size_t i = 0; i < FRAME_SIZE_LIMIT && sizes[i]; i++) {
        uint64_t word = read_word(search->pages, return_address_place(frame) + sizes[i]);
        uint32_t link = table_find(&graph->links, (&(struct call_link){word - 1, site, sizes[i]}));

        if (link && found)
            return NULL;
        found = link ?: found;
    }
    return found ? &graph->links.items[found] : NULL;
}

/* Returns whether known links lead from a frame to a root. */
static bool follow_links(struct search *search, struct unwind_frame frame,
                         struct found_frames *frames)
{
    const struct call_graph *graph = search->graph;

    frames->count = 0;
    while (frames->count < UNWIND_FRAME_LIMIT && ++search->steps < SEARCH_STEP_LIMIT) {
        uint32_t site = table_find(&graph->sites, &(struct call_site){frame.address});
        const struct call_link *link = find_link(search, site, &frame);

        frame.is_inferred = link && link->is_inferred;
        vector_push(frames, frame);
        if (!link)
            return graph->sites.items[site].is_root;
        frame = (struct unwind_frame){link->caller, frame.stack_pointer + link->frame_size};
    }
    return false;
}

static bool is_entry(const struct call_graph *graph, uint64_t address)
{
    return address >= graph->lowest_entry && address <= graph->highest_entry &&
           graph->sites.items[table_find(&graph->sites, &(struct call_site){address})].is_entry;
}

/* What the code that a worker is running says of an entry. */
static enum search_result weigh_entry(const struct call_graph *graph, uint64_t entry,
                                      uint64_t outlined)
{
    struct region_code code = {outlined / PIECE_SIZE, entry};
    uint32_t any = table_find(&graph->codes, &(struct region_code){code.piece});

    if (table_find(&graph->codes, &code))
        return SEARCH_CONFIRMED;

    /* Code that several entries run, such as a task's, says nothing against one more. */
    return graph->codes.items[any].entry_count == 1 ? SEARCH_FAILED : SEARCH_LIKELY;
}

enum search_result call_graph_search(const struct call_graph *graph,
                                     const struct stack_pages *pages, uint64_t outlined,
                                     struct found_frames *frames)
{
    struct search search = {graph, pages};
    AUTO_VECTOR struct found_frames tried = {0};
    enum search_result best = SEARCH_FAILED;
    bool is_tied = false;

    for (size_t offset = 0; offset < pages->count * ARCH_PAGE_SIZE; offset += ARCH_WORD) {
        uint64_t word;

        memcpy(&word, pages->bytes + offset, sizeof(word));
        if (!is_entry(graph, word - 1) || !(pages->readable >> offset / ARCH_PAGE_SIZE & 1))
            continue;

        uint64_t place = pages->addresses[offset / ARCH_PAGE_SIZE] + offset % ARCH_PAGE_SIZE;
        enum search_result result = weigh_entry(graph, word - 1, outlined);
        if (result == SEARCH_FAILED || result < best ||
            !follow_links(&search, (struct unwind_frame){word - 1, place + ARCH_WORD}, &tried))
            continue;

        is_tied = result == best;
        best = result;
        frames->count = 0;
        vector_append(frames, tried.items, tried.count);
    }
    return is_tied || search.steps >= SEARCH_STEP_LIMIT ? SEARCH_FAILED : best;
}
