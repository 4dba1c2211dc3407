#include "lib/profile/derived/diff.h"

#include "lib/profile/builder.h"
#include "lib/profile/derived/merge.h"

struct profile *profile_pair(const struct profile *profile, const struct profile *base)
{
    struct profile *pair = profile_create();
    AUTO_FREE uint32_t *streams = NEW_ARRAY(uint32_t, base->streams.count);
    AUTO_COPIER struct profile_copier copier;

    /* Both have fitted their limits already, and a difference must lose nothing. */
    pair->entry_limit = SIZE_MAX;
    profile_merge(pair, profile, NULL);

    profile_for_each(&profile->streams, stream) {
        const char *type = profile_string(profile, stream->type);
        AUTO_FREE char *name = memory_format("base %s", type);

        streams[profile_find_stream(base, type)] =
            profile_add_stream(pair, name, profile_string(profile, stream->unit), 0);
    }

    profile_copier_init(&copier, pair, base);
    profile_for_each(&base->totals, original) {
        struct profile_total total = *original;

        total.stream = streams[total.stream];
        if (!total.stream)
            continue;

        profile_add_total(pair, profile_copy_total(&copier, total));
    }
    return profile_seal(pair);
}
