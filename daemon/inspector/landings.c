#include "daemon/inspector/landings.h"

#define LANDING_LIMIT 128
#define CALL_OPCODE 0xe8
#define CALL_LENGTH 5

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
    const struct instruction *next = instructions_find(&code, address + CALL_LENGTH);
    if (call && call->kind == INSTRUCTION_CALL && !call->is_doubtful && next && next->can_be_probed)
        vector_push(landings, *next);
}

static void search_segment(struct search *search, const struct object_segment *segment,
                           uint64_t function, struct instructions *landings)
{
    struct cursor bytes = object_bytes_at(search->object, segment->address);

    for (size_t i = 0; i + CALL_LENGTH <= bytes.left && landings->count <= LANDING_LIMIT; i++) {
        int32_t distance;

        if (bytes.next[i] != CALL_OPCODE)
            continue;

        memcpy(&distance, bytes.next + i + 1, sizeof(distance));
        if (segment->address + i + CALL_LENGTH + (uint64_t)(int64_t)distance == function)
            consider(search, segment->address + i, landings);
    }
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
