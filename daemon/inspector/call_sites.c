#include "daemon/inspector/call_sites.h"

#include <inttypes.h>

#include "daemon/inspector/landings.h"

#define PART_LIMIT 32

/* Code that a call may run in the function's own frame, or in its place. */
struct part {
    struct extent extent;
    struct instructions code;
    /* It is another function, which a tail call leads to. */
    bool is_shared;
};

struct body {
    struct search *search;
    bool follows_tail_calls;
    size_t count;
    struct part parts[PART_LIMIT];
};

static void body_deinit(struct body *body)
{
    for (size_t i = 0; i < body->count; i++)
        vector_deinit(&body->parts[i].code);
}

static struct part *part_at(struct body *body, uint64_t address)
{
    for (size_t i = 0; i < body->count; i++) {
        if (address >= body->parts[i].extent.begin && address < body->parts[i].extent.end)
            return &body->parts[i];
    }
    return NULL;
}

/* Whether the function is known to have more on the stack than its return address. */
static bool has_frame(struct search *search, uint64_t address)
{
    struct cfi_function function;
    struct cfi_rows rows;
    uint64_t offset;

    return object_address_to_offset(search->object, address, &offset) &&
           unwind_source_find_row(&search->source, offset, &function, &rows) == 0 &&
           rows.row.cfa_expression.left == 0 &&
           (rows.row.cfa_register != ARCH_SP || rows.row.cfa_offset != ARCH_CALL_PUSH_SIZE);
}

static bool is_cold_part(const struct search *search, uint64_t begin)
{
    vector_for_each(&search->symbols, symbol) {
        if (symbol->address == begin && strstr(symbol->name, ".cold"))
            return true;
    }
    return false;
}

/* What a stub leads to is decided as the program runs. */
static bool is_stub(const struct object *object, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    GElf_Shdr header;

    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        if (object_find_section(object, sections[i], &header) &&
            address - header.sh_addr < header.sh_size)
            return true;
    }
    return false;
}

/* Returns NULL if its instructions cannot be told apart with certainty. */
static struct part *add_part(struct body *body, struct extent extent, uint64_t entry,
                             bool is_shared)
{
    struct part part = {extent, .is_shared = is_shared};

    if (body->count == PART_LIMIT ||
        !instructions_decode(body->search->object, extent.begin, extent.end, &part.code) ||
        !instructions_find(&part.code, entry)) {
        vector_deinit(&part.code);
        return NULL;
    }

    /* Handlers of exceptions lie in a cold part, with no jump to them. */
    instructions_reach(&part.code, entry);
    instructions_reach(&part.code, is_shared ? entry : extent.begin);
    body->parts[body->count] = part;
    return &body->parts[body->count++];
}

/* Returns whether more code is now known to run. */
static bool follow_jump(struct body *body, const struct part *from, const struct instruction *jump)
{
    struct search *search = body->search;
    struct part *known = part_at(body, jump->target);
    struct extent extent;

    if (known) {
        const struct instruction *target = instructions_find(&known->code, jump->target);
        bool is_new = target && target->is_doubtful;

        if (is_new)
            instructions_reach(&known->code, jump->target);
        return is_new;
    }
    if (is_stub(search->object, jump->target) || !search_find_extent(search, jump->target, &extent))
        return false;

    bool is_own = has_frame(search, jump->address) || is_cold_part(search, extent.begin);
    return (is_own || body->follows_tail_calls) &&
           add_part(body, extent, jump->target, from->is_shared || !is_own);
}

static bool explore(struct body *body, struct extent function)
{
    if (!add_part(body, function, function.begin, false))
        return false;

    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (const struct part *part = body->parts; part < body->parts + body->count; part++) {
            vector_for_each(&part->code, jump) {
                if (jump->kind == INSTRUCTION_JUMP && !jump->is_doubtful)
                    has_grown |= follow_jump(body, part, jump);
            }
        }
    }
    return true;
}

static struct located_site *add_jump(struct search *search, const struct instruction *jump,
                                     enum probe_action action)
{
    struct located_site *site = search_add_site(search, jump, action);

    if (site)
        site->trigger.condition = jump->condition;
    return site;
}

/* A loop may begin at the entry, and Go starts a function again once it has grown the stack. */
bool call_sites_add_entry(struct search *search, struct extent function)
{
    CLEANUP(body_deinit) struct body body = {search};
    size_t first = search->sites.count;
    struct instruction entry = {function.begin};

    explore(&body, function);
    for (const struct part *part = body.parts; part < body.parts + body.count; part++) {
        vector_for_each(&part->code, jump) {
            if (jump->kind == INSTRUCTION_JUMP && !jump->is_doubtful &&
                jump->target == function.begin && !add_jump(search, jump, PROBE_MARK))
                return false;
        }
    }

    instruction_decode(object_bytes_at(search->object, function.begin), function.begin, &entry);
    return search_add_site(search, &entry,
                           search->sites.count > first ? PROBE_FIRE_UNLESS_MARKED : PROBE_FIRE);
}

static bool add_early_exit(struct search *search, const struct part *part,
                           const struct instruction *jump, enum probe_action action)
{
    struct located_site *site = add_jump(search, jump, action);
    if (!site)
        return false;

    site->is_early = true;
    if (jump->kind == INSTRUCTION_INDIRECT_JUMP)
        site->trigger = (struct probe_trigger){
            jump->operand, (uint32_t)(jump->address - part->extent.begin),
            (uint32_t)(part->extent.end - jump->address), action, PROBE_IF_LEAVING};
    return true;
}

static bool add_exit(struct body *body, const struct part *part,
                     const struct instruction *instruction, enum probe_action action)
{
    struct search *search = body->search;

    if (instruction->kind == INSTRUCTION_RETURN)
        return search_add_site(search, instruction, action);
    if (instruction->kind == INSTRUCTION_INDIRECT_JUMP)
        return has_frame(search, instruction->address) ||
               add_early_exit(search, part, instruction, action);
    if (instruction->kind != INSTRUCTION_JUMP)
        return true;

    const struct part *target = part_at(body, instruction->target);
    if (target)
        return part->is_shared || !target->is_shared || add_jump(search, instruction, PROBE_MARK);
    if (has_frame(search, instruction->address))
        return search_fail(search, LOCATION_REFUSED,
                           "it continues at 0x%" PRIx64
                           ", in code whose returns cannot be found; probe only its entry",
                           instruction->target);
    return add_early_exit(search, part, instruction, action);
}

/* For a function that may leave by a jump. Its sites are those from `first` on. */
static void add_landings(struct search *search, struct extent function, size_t first)
{
    size_t end = search->sites.count;
    bool leaves_early = false;

    for (size_t i = first; i < end; i++)
        leaves_early |= search->sites.items[i].is_early;
    if (!leaves_early || landings_add(search, function.begin) == 0)
        return;

    for (struct located_site *site = search->sites.items + first; site < search->sites.items + end;
         site++) {
        site->trigger.may_land = site->is_early;
        if (site->trigger.action == PROBE_FIRE)
            site->trigger.action = PROBE_FIRE_AND_UNMARK;
    }
}

bool call_sites_add_returns(struct search *search, struct extent function)
{
    CLEANUP(body_deinit) struct body body = {search, .follows_tail_calls = true};
    enum probe_action own_action = PROBE_FIRE;
    size_t first = search->sites.count;

    if (!explore(&body, function))
        return search_fail(
            search, LOCATION_REFUSED,
            "its returns cannot be found with certainty, as %s; probe only its entry",
            function.end ? "it seems to have data among its instructions"
                         : "the file does not say where the function ends");

    for (size_t i = 0; i < body.count; i++)
        own_action = body.parts[i].is_shared ? PROBE_FIRE_AND_UNMARK : own_action;

    for (const struct part *part = body.parts; part < body.parts + body.count; part++) {
        vector_for_each(&part->code, instruction) {
            if (!instruction->is_doubtful &&
                !add_exit(&body, part, instruction,
                          part->is_shared ? PROBE_FIRE_IF_MARKED : own_action))
                return false;
        }
    }

    add_landings(search, function, first);
    return search->sites.count > first ||
           search_fail(search, LOCATION_REFUSED, "it never returns; probe only its entry");
}
