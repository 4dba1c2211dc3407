#include "lib/probe/definition.h"

#include "lib/profile/streams.h"

/* The arguments of the C library's functions that are known to be sizes. */
static const struct {
    const char *function;
    uint32_t index;
} sizes[] = {
    {"malloc", 0}, {"realloc", 1}, {"aligned_alloc", 1}, {"posix_memalign", 2}, {"mmap", 1}};

void probe_definition_deinit(struct probe_definition *definition)
{
    for (size_t end = 0; end < definition->end_count; end++) {
        free(definition->ends[end].group);
        free(definition->ends[end].name);
        free(definition->ends[end].path);
    }

    free(definition->text);
    free(definition->origin);
    free(definition->name);
    free(definition->track);
}

static bool is_same(const char *left, const char *right)
{
    return strcmp(left ? left : "", right ? right : "") == 0;
}

bool probe_definition_is_call(const struct probe_definition *definition)
{
    const struct probe_point *begin = &definition->ends[0];
    const struct probe_point *end = &definition->ends[1];

    return definition->end_count == 2 && begin->kind == end->kind && !begin->is_return &&
           end->is_return && is_same(begin->group, end->group) && is_same(begin->name, end->name);
}

size_t probe_definition_weighed_end(const struct probe_definition *definition)
{
    const struct probe_point *ends = definition->ends;

    for (size_t i = 0; i < ends[1].argument_count; i++) {
        if (ends[1].arguments[i].is_weight)
            return 1;
    }
    return ends[1].takes_stack && !ends[0].takes_stack;
}

static bool is_known_size(const struct probe_point *point, const struct probe_argument *argument)
{
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (point->kind == PROBE_USER && argument->selector == PROBE_BY_INDEX &&
            argument->index == sizes[i].index && is_same(point->name, sizes[i].function))
            return true;
    }
    return false;
}

const char *probe_definition_unit(const struct probe_definition *definition)
{
    const struct probe_point *point = &definition->ends[probe_definition_weighed_end(definition)];

    for (size_t i = 0; i < point->argument_count; i++) {
        const struct probe_argument *argument = &point->arguments[i];

        if (argument->is_weight && (argument->unit || is_known_size(point, argument)))
            return argument->unit ?: PROFILE_UNIT_BYTES;
    }
    return PROFILE_UNIT_COUNT;
}
