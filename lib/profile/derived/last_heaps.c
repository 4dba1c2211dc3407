#include "lib/profile/derived/last_heaps.h"

#include "lib/profile/builder.h"

/* Each member is a string. */
struct program {
    uint32_t host;
    uint32_t service;
    uint32_t path;

    /* The key ends here. */
    uint32_t last_end;
    uint32_t has_heap;
};

struct programs {
    TABLE(struct program) table;
};

static struct program *find_program(struct programs *programs, const struct profile *profile,
                                    uint32_t labels)
{
    struct program key = {profile_find_text(profile, labels, "host"),
                          profile_find_text(profile, labels, "service"),
                          profile_find_text(profile, labels, "exe")};
    uint32_t index = table_intern(&programs->table, &key);

    return &programs->table.items[index];
}

void last_heaps_add(struct profile_copier *copier, uint32_t stream)
{
    const struct profile *source = copier->source;
    uint32_t heap = profile_find_stream(source, PROFILE_TYPE_HEAP);
    uint32_t last_heap = profile_find_stream(source, PROFILE_TYPE_LAST_HEAP);
    struct programs programs;

    if (!last_heap)
        return;

    table_init_keyed(&programs.table, offsetof(struct program, last_end));
    profile_for_each(&source->totals, total) {
        if (total->stream != heap && total->stream != last_heap)
            continue;

        struct program *program = find_program(&programs, source, total->labels);
        uint32_t end = profile_find_text(source, total->labels, PROFILE_ENDED_KEY);

        program->has_heap |= total->stream == heap;
        if (strcmp(profile_string(source, end), profile_string(source, program->last_end)) > 0)
            program->last_end = end;
    }

    profile_for_each(&source->totals, original) {
        struct profile_total total = *original;
        const struct program *program =
            total.stream == last_heap ? find_program(&programs, source, total.labels) : NULL;

        if (program && !program->has_heap && program->last_end &&
            program->last_end == profile_find_text(source, total.labels, PROFILE_ENDED_KEY)) {
            total.stream = stream;
            profile_add_total(copier->target, profile_copy_total(copier, total));
        }
    }
    table_deinit(&programs.table);
}
