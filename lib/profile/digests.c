#include "lib/profile/digests.h"

#include "lib/base/hash/index.h"
#include "lib/base/hash/mix.h"

static uint64_t mix_string(uint64_t digest, const struct profile *profile, uint32_t index)
{
    const char *text = profile_string(profile, index);

    return hash_mix(digest, hash_bytes(text, strlen(text)));
}

uint64_t *profile_frame_digests(const struct profile *profile)
{
    AUTO_FREE uint64_t *by_symbol = NEW_ARRAY(uint64_t, profile->symbols.count);
    uint64_t *digests = NEW_ARRAY(uint64_t, profile->frames.count);

    for (size_t i = 1; i < profile->symbols.count; i++) {
        const struct profile_symbol *symbol = &profile->symbols.items[i];
        uint64_t digest = hash_mix(by_symbol[symbol->caller], symbol->line + 1ULL);

        by_symbol[i] = mix_string(mix_string(digest, profile, symbol->name), profile, symbol->file);
    }

    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];

        digests[i] = mix_string(by_symbol[frame->symbol], profile,
                                profile->modules.items[frame->module].path);
    }
    return digests;
}

uint64_t *profile_stack_digests(const struct profile *profile)
{
    AUTO_FREE uint64_t *by_frame = profile_frame_digests(profile);
    uint64_t *digests = NEW_ARRAY(uint64_t, profile->stacks.count);

    for (size_t i = 1; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];

        digests[i] = hash_mix(digests[stack->parent], by_frame[stack->frame]);
    }
    return digests;
}

uint64_t *profile_label_digests(const struct profile *profile, const char *ignored_key)
{
    uint64_t *digests = NEW_ARRAY(uint64_t, profile->labels.count);

    for (size_t i = 1; i < profile->labels.count; i++) {
        const struct profile_label *label = &profile->labels.items[i];
        uint64_t digest = hash_mix(mix_string(0, profile, label->key), label->number);

        digests[i] = digests[label->parent];
        if (!ignored_key || strcmp(profile_string(profile, label->key), ignored_key) != 0)
            digests[i] += mix_string(digest, profile, label->text);
    }
    return digests;
}
