#include "daemon/collector/sources/openmp/call_graph.h"

/* Compilers align functions, so two seldom share a piece. */
#define PIECE_SIZE 16
/* Pieces that are further apart than this are taken to be of different functions. */
#define FUNCTION_PIECE_LIMIT (16384 / PIECE_SIZE)

void call_graph_init(struct call_graph *graph)
{
    *graph = (struct call_graph){.lowest = UINT64_MAX};
    table_init_keyed(&graph->sites, offsetof(struct call_site, frame_sizes));
    table_init_keyed(&graph->links, offsetof(struct call_link, is_inferred));
    table_init_keyed(&graph->codes, offsetof(struct region_code, entry_count));
    table_init_keyed(&graph->arguments, sizeof(struct argument_place));
}

void call_graph_deinit(struct call_graph *graph)
{
    table_deinit(&graph->sites);
    table_deinit(&graph->links);
    table_deinit(&graph->codes);
    table_deinit(&graph->arguments);
}

size_t call_graph_size(const struct call_graph *graph)
{
    return graph->sites.count + graph->links.count + graph->codes.count + graph->arguments.count;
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

/* Until the leader runs the region's code, the argument may still be the last region's. */
static void add_running_region(struct call_graph *graph, const struct unwind_frame *entry,
                               struct region_sighting region)
{
    struct call_site *site = add_site(graph, entry->address);
    uint64_t piece = region.outlined / PIECE_SIZE;
    struct argument_place place = {entry->address, region.argument - entry->stack_pointer,
                                   region.function};

    site->first_piece = site->runs_code ? MINIMUM(site->first_piece, piece) : piece;
    site->last_piece = MAXIMUM(site->last_piece, piece);
    site->runs_code = true;
    site->nests |= region.nested != 0;

    add_code(graph, entry->address, region.outlined);
    if (region.nested)
        add_code(graph, entry->address, region.nested);
    if (region.argument >= entry[0].stack_pointer && region.argument < entry[1].stack_pointer)
        table_intern(&graph->arguments, &place);
}

void call_graph_add(struct call_graph *graph, const struct unwind_frame *frames, size_t count,
                    struct region_sighting region)
{
    size_t entry = region.entry;

    /* A return address alone does not name a stepped frame. */
    for (size_t i = 0; i < count; i++) {
        if (frames[i].is_stepped)
            return;
    }

    for (size_t i = 0; i + 1 < count; i++)
        add_link(graph, &frames[i]);
    add_site(graph, frames[count - 1].address)->is_root = true;
    if (region.outlined && entry + 1 < count)
        add_running_region(graph, &frames[entry], region);

    struct call_site *site = add_site(graph, frames[entry].address);
    site->is_entry = true;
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

    const struct call_site *site = call_graph_site(graph, entry);
    uint32_t any = table_find(&graph->codes, &(struct region_code){code.piece});

    /* A long function has too many pieces for the leader to be sampled in each. */
    if (!any && code.piece > site->first_piece && code.piece < site->last_piece &&
        site->last_piece - site->first_piece <= FUNCTION_PIECE_LIMIT)
        return ENTRY_CONFIRMED;

    /* Code that several entries run, such as a task's, says nothing against one more. */
    return graph->codes.items[any].entry_count == 1 && !site->nests ? ENTRY_UNFIT : ENTRY_POSSIBLE;
}

bool call_graph_has_argument(const struct call_graph *graph, const struct unwind_frame *entry,
                             uint64_t argument, uint64_t function)
{
    struct argument_place place = {entry->address, argument - entry->stack_pointer, function};

    return table_find(&graph->arguments, &place);
}
