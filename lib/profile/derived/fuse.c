#include "lib/profile/derived/fuse.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/derived/types.h"

#define FUSED_TYPE "fused"

void profile_fuse(struct profile *target, const struct profile *source, struct fuse_target as)
{
    uint64_t period = source->streams.count == 2 ? source->streams.items[1].period : 0;
    uint32_t stream = profile_add_stream(target, as.type, as.unit, period);
    AUTO_COPIER struct profile_copier copier;

    profile_for_each(&source->streams, original) {
        uint64_t *level_time = &target->streams.items[stream].level_time;

        *level_time = MAXIMUM(*level_time, original->level_time);
    }

    profile_cover(target, source->begin, source->end);
    for (size_t i = 0; i < LOSS_COUNT; i++)
        target->incidents[i] += source->incidents[i];

    profile_copier_init(&copier, target, source);
    profile_for_each(&source->totals, original) {
        const char *type = profile_string(source, source->streams.items[original->stream].type);
        struct profile_total total = profile_copy_total(&copier, *original);

        total.stream = stream;
        total.value *= as.scale;
        total.labels =
            profile_add_label(target, total.labels, "source", as.labels_source ? type : NULL);
        profile_add_total(target, total);
    }
}

const char *profile_find_other_unit(const struct profile *profile)
{
    profile_for_each(&profile->streams, stream) {
        if (stream->unit != profile->streams.items[1].unit)
            return profile_string(profile, stream->unit);
    }
    return NULL;
}

const char *profile_find_mixed_level(const struct profile *profile)
{
    profile_for_each(&profile->streams, stream) {
        const char *type = profile_string(profile, stream->type);

        if (profile->streams.count > 2 && (stream->level_time || profile_type_is_level(type)))
            return type;
    }
    return NULL;
}

struct profile *profile_flatten(struct profile *profile)
{
    if (profile->streams.count == 2)
        return profile_retain(profile);
    if (profile_find_other_unit(profile) || profile_find_mixed_level(profile))
        return NULL;

    struct profile *result = profile_create();
    const char *unit = profile_string(profile, profile->streams.items[1].unit);

    profile_fuse(result, profile, (struct fuse_target){FUSED_TYPE, unit, 1, true});
    return profile_seal(result);
}
