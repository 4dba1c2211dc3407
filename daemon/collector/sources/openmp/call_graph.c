#include "daemon/collector/sources/openmp/call_graph.h"

/* Compilers align functions, so two seldom share a piece. */
#define PIECE_SIZE 16

void call_graph_init(struct call_graph *graph)
{
    *graph = (struct call_graph){.lowest = UINT64_MAX};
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

/* Links a frame to the one after it. */
static void add_link(struct call_graph *graph, const struct unwind_frame *frame)
{
    struct call_site *site = add_site(graph, frame->address);
    uint64_t size = (uint64_t)frame[1].stack_pointer - (uint64_t)frame->stack_pointer;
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

static void add_code(struct call_graph *graph, uint64_t entry, uint64_t outlined)
{
    struct region_code code = {outlined / PIECE_SIZE, entry};
    if (table_find(&graph->codes, &code))
        return;

    table_intern(&graph->codes, &code);
    uint32_t any = table_intern(&graph->codes, &(struct region_code){code.piece});
    graph->codes.items[any].entry_count++;
}

static void cover(struct call_graph *graph, uint64_t address)
{
    graph->lowest = MINIMUM(graph->lowest, address);
    graph->highest = MAXIMUM(graph->highest, address);
}

void call_graph_add(struct call_graph *graph, const struct unwind_frame *frames, size_t count,
                    size_t entry, uint64_t outlined)
{
    /* A return address alone does not name a stepped frame. */
    for (size_t i = 0; i < count; i++) {
        if (frames[i].is_stepped)
            return;
    }

    for (size_t i = 0; i + 1 < count; i++)
        add_link(graph, &frames[i]);
    add_site(graph, frames[count - 1].address)->is_root = true;
    if (outlined)
        add_code(graph, frames[entry].address, outlined);

    struct call_site *site = add_site(graph, frames[entry].address);
    site->is_entry = true;
    site->runs_code |= outlined != 0;
    cover(graph, site->address);

    if (site->runs_code && entry > 0) {
        add_site(graph, frames[entry - 1].address)->is_gate = true;
        cover(graph, frames[entry - 1].address);
    }
}

const struct call_site *call_graph_site(const struct call_graph *graph, uint64_t address)
{
    return &graph->sites.items[table_find(&graph->sites, &(struct call_site){address})];
}

const struct call_link *call_graph_link(const struct call_graph *graph,
                                        const struct call_site *site, uint32_t frame_size,
                                        uint64_t caller)
{
    struct call_link wanted = {caller, (uint32_t)(site - graph->sites.items), frame_size};
    uint32_t index = table_find(&graph->links, &wanted);

    return index ? &graph->links.items[index] : NULL;
}

enum entry_fit call_graph_fit(const struct call_graph *graph, uint64_t entry, uint64_t outlined)
{
    struct region_code code = {outlined / PIECE_SIZE, entry};
    if (table_find(&graph->codes, &code))
        return ENTRY_CONFIRMED;

    /* Code that several entries run, such as a task's, says nothing against one more. */
    uint32_t any = table_find(&graph->codes, &(struct region_code){code.piece});
    return graph->codes.items[any].entry_count == 1 ? ENTRY_UNFIT : ENTRY_POSSIBLE;
}
