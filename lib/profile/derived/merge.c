#include "lib/profile/derived/merge.h"

#include "lib/profile/builder.h"
#include "lib/profile/overrun.h"
#include "lib/profile/shares/shares.h"

void profile_merge(struct profile *target, const struct profile *source,
                   const struct profile_filter *filter)
{
    struct profile_copier copier;

    profile_copier_init(&copier, target, source);
    profile_copy_totals(&copier, filter);
    profile_copier_deinit(&copier);
    profile_fit(target, target->entry_limit, MERGE_RESOURCE);
}

void profile_merge_as_lost(struct profile *target, const struct profile *source,
                           enum loss_reason reason)
{
    AUTO_FREE uint32_t *streams = profile_copy_outline(target, source);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, target, source);
    profile_for_each(&source->totals, original) {
        struct profile_total total = *original;
        bool was_lost = loss_drops_stack(total.loss);

        total.stream = streams[total.stream];
        total.labels = profile_copy_labels(&copier, total.labels);
        if (total.stream)
            profile_add_lost(target, total, was_lost ? total.loss : reason);
    }
    profile_fit(target, target->entry_limit, MERGE_RESOURCE);
}

struct profile *profile_drop_addresses(const struct profile *profile)
{
    struct profile *result = profile_create();
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    copier.drops_addresses = true;
    profile_copy_totals(&copier, NULL);
    return profile_seal(result);
}

struct profile *profile_without_stream(const struct profile *profile, uint32_t unwanted)
{
    struct profile *result = profile_create();
    AUTO_FREE uint32_t *streams = NEW_ARRAY(uint32_t, profile->streams.count);
    AUTO_COPIER struct profile_copier copier;

    profile_cover(result, profile->begin, profile->end);
    memcpy(result->incidents, profile->incidents, sizeof(result->incidents));
    profile_copy_overruns(result, profile);
    for (uint32_t i = 1; i < profile->streams.count; i++) {
        const struct profile_stream *stream = &profile->streams.items[i];

        if (i != unwanted)
            streams[i] = profile_add_stream_at(result, profile_string(profile, stream->type),
                                               profile_string(profile, stream->unit),
                                               stream->period, stream->level_time);
    }

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;

        total.stream = streams[total.stream];
        if (total.stream)
            profile_add_total(result, profile_copy_total(&copier, total));
    }
    return profile_seal(result);
}
