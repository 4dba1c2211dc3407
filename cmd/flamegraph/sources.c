#include "cmd/flamegraph/sources.h"

#include "lib/base/clock.h"

void source_replace(struct source *source, struct profile *profile)
{
    profile_release(source->profile);
    source->profile = profile;
}

void sources_deinit(struct source_list *sources)
{
    vector_for_each(sources, source) {
        profile_release(source->profile);
        vector_deinit(&source->covered);
    }
    vector_deinit(sources);
}

uint64_t source_covered_time(const struct source *source)
{
    /* Some writers give a duration but no start. */
    return source->profile->begin ? range_list_length(&source->covered) : source->profile->end;
}

uint64_t sources_find_unit_scale(const struct source_list *sources)
{
    uint64_t scale = UINT64_MAX;
    bool has_pprof = false;

    vector_for_each(sources, source) {
        scale = MINIMUM(scale, source->unit_scale);
        has_pprof |= !source->is_folded;
    }

    vector_for_each(sources, source) {
        profile_for_each(&source->profile->totals, total) {
            if (total->value % scale)
                return 1;
        }
    }
    return has_pprof ? scale : 1;
}

void sources_find_gaps(const struct source *sources, size_t count, struct range_list *gaps)
{
    AUTO_VECTOR struct range_list covered = {0};

    for (size_t i = 0; i < count; i++)
        vector_append(&covered, sources[i].covered.items, sources[i].covered.count);
    range_list_join(&covered);
    if (covered.count == 0)
        return;

    struct time_range whole = {covered.items[0].begin, covered.items[covered.count - 1].end};
    range_list_gaps(&covered, whole, SECOND, gaps);
}
