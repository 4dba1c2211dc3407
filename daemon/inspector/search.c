#include "daemon/inspector/search.h"

#include <inttypes.h>

#include "lib/object/debug_links.h"

int search_init(struct search *search, int descriptor, int debug)
{
    *search = (struct search){.location.status = LOCATION_ABSENT};
    if (object_open(descriptor, &search->object) || !object_is_native(search->object))
        return -ENOEXEC;

    unwind_source_init(&search->source, search->object);
    if (symbol_list_add(&search->symbols, search->object))
        return 0;

    /* Another build's symbols would put breakpoints in the middle of instructions. */
    if (debug >= 0 && object_open(debug, &search->debug) == 0 && *search->object->build_id &&
        strcmp(search->debug->build_id, search->object->build_id) == 0)
        symbol_list_add(&search->symbols, search->debug);
    else if (debug_links_open_embedded(search->object, &search->embedded) == 0)
        symbol_list_add(&search->symbols, search->embedded);
    return 0;
}

void search_deinit(struct search *search)
{
    unwind_source_deinit(&search->source);
    vector_deinit(&search->symbols);
    vector_deinit(&search->remark);
    vector_deinit(&search->sites);
    object_close(search->embedded);
    object_close(search->debug);
    object_close(search->object);
}

bool search_find_extent(struct search *search, uint64_t address, struct extent *extent)
{
    const struct go_table *go = &search->source.go;
    struct go_function function;
    struct cfi_function described;
    uint64_t offset;

    vector_for_each(&search->symbols, symbol) {
        if (address - symbol->address < symbol->size && symbol->rank <= SYMBOL_LOCAL) {
            *extent = (struct extent){symbol->address, symbol->address + symbol->size};
            return true;
        }
    }

    if (object_address_to_offset(search->object, address, &offset) &&
        unwind_source_find_function(&search->source, offset, &described) == 0 &&
        !described.is_signal_frame)
        *extent = (struct extent){described.begin, described.end};
    else if (go_table_get(go, go_table_search(go, address), &function) &&
             address >= function.begin && address < function.end)
        *extent = (struct extent){function.begin, function.end};
    else
        return false;
    return true;
}

static bool is_executable(const struct object *object, uint64_t address)
{
    vector_for_each(&object->segments, segment) {
        if (address - segment->address < segment->size)
            return segment->is_executable;
    }
    return false;
}

struct located_site *search_add_site(struct search *search, const struct instruction *instruction,
                                     enum probe_action action)
{
    struct located_site site = {
        .trigger = {.action = action, .condition = PROBE_ALWAYS},
        .pushes = instruction->pushes,
    };

    if (search->sites.count == PROBE_SITE_LIMIT) {
        search_fail(search, LOCATION_REFUSED, "it needs more than %d breakpoints",
                    PROBE_SITE_LIMIT);
        return NULL;
    }
    if (!instruction->can_be_probed || !is_executable(search->object, instruction->address) ||
        !object_address_to_offset(search->object, instruction->address, &site.offset)) {
        search_fail(search, LOCATION_REFUSED,
                    "the kernel cannot safely step over its instruction at 0x%" PRIx64
                    "; probe a caller",
                    instruction->address);
        return NULL;
    }

    vector_push(&search->sites, site);
    return &search->sites.items[search->sites.count - 1];
}
