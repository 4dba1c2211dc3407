#include "lib/runtime/code.h"

#include "lib/runtime/references.h"

#define COLD_CANDIDATE_LIMIT 16

struct cold_candidate {
    struct code_range range;
    unsigned jumps;
};

struct code_range code_find_function(const struct unwind_source *source, uint64_t address)
{
    struct cfi_function function;

    if (cfi_table_find(&source->eh_frame, address, &function))
        return (struct code_range){0};
    return (struct code_range){function.begin, function.end};
}

/* The middle of a function has a frame already, where its start has only a return address. */
static bool starts_with_frame(const struct cfi_function *function)
{
    struct cfi_rows rows;

    cfi_rows_init(&rows, function);
    return cfi_rows_next(&rows) > 0 &&
           (rows.row.cfa_register != ARCH_SP || rows.row.cfa_offset != ARCH_CALL_PUSH_SIZE);
}

static void count_jump(const struct unwind_source *source, struct cold_candidate *candidates,
                       uint64_t target)
{
    struct cold_candidate *candidate = candidates;
    struct cfi_function function;

    while (candidate < candidates + COLD_CANDIDATE_LIMIT && candidate->jumps > 0 &&
           !code_range_holds(&candidate->range, target))
        candidate++;
    if (candidate == candidates + COLD_CANDIDATE_LIMIT)
        return;

    if (candidate->jumps > 0)
        candidate->jumps++;
    else if (cfi_table_find(&source->eh_frame, target, &function) == 0 &&
             starts_with_frame(&function))
        *candidate = (struct cold_candidate){{function.begin, function.end}, 1};
}

/*
 * Stripped, the cold part has no name, but it is where most of the function's far jumps go. Bytes
 * that only look like a jump seldom lead into a function, and never mostly into the same one.
 */
struct code_range code_find_cold_part(const struct unwind_source *source,
                                      struct code_range function)
{
    AUTO_VECTOR struct references references = {0};
    struct cold_candidate candidates[COLD_CANDIDATE_LIMIT] = {0};
    struct cold_candidate best = {0};

    references_guess_branches(source->object, function, &references);
    vector_for_each(&references, reference) {
        count_jump(source, candidates, reference->target);
    }

    for (size_t i = 0; i < COLD_CANDIDATE_LIMIT; i++) {
        if (candidates[i].jumps > best.jumps)
            best = candidates[i];
    }
    return best.range;
}

bool code_find_shift(const struct object *object, uint64_t address, uint64_t *shift)
{
    uint64_t offset = 0;
    bool is_found = address && object_address_to_offset(object, address, &offset);

    *shift = offset - address;
    return is_found;
}
