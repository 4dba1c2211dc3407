#include "daemon/inspector/landings.h"

#define LANDING_LIMIT 128

/* The bytes of a call may also lie within other instructions, so its whole function is decoded. */
static void consider(struct search *search, uint64_t address, struct instructions *landings)
{
    AUTO_VECTOR struct instructions code = {0};
    struct extent caller;

    if (!search_find_extent(search, address, &caller) ||
        !instructions_decode(search->object, caller.begin, caller.end, &code))
        return;

    instructions_reach(&code, caller.begin);
    const struct instruction *call = instructions_find(&code, address);
    if (!call || call->kind != INSTRUCTION_CALL || call->is_doubtful)
        return;

    const struct instruction *next = instructions_find(&code, address + call->length);
    if (next && next->can_be_probed)
        vector_push(landings, *next);
}

static void search_segment(struct search *search, const struct object_segment *segment,
                           uint64_t function, struct instructions *landings)
{
    struct cursor bytes = object_bytes_at(search->object, segment->address);

    for (size_t i = 0; landings->count <= LANDING_LIMIT &&
                       instruction_find_call(bytes, segment->address, function, &i);
         i++)
        consider(search, segment->address + i, landings);
}

size_t landings_add(struct search *search, uint64_t function)
{
    AUTO_VECTOR struct instructions landings = {0};
    size_t first = search->sites.count;

    vector_for_each(&search->object->segments, segment) {
        if (segment->is_executable)
            search_segment(search, segment, function, &landings);
    }
    if (landings.count > LANDING_LIMIT || first + landings.count > PROBE_SITE_LIMIT / 2)
        return 0;

    vector_for_each(&landings, landing)
        search_add_site(search, landing, PROBE_FIRE_IF_LANDED);
    return search->sites.count - first;
}
