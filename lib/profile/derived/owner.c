#include "lib/profile/derived/owner.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"

/* The part of a stack up to its outermost PROFILE_WOKEN_BY, or 0. */
static uint32_t find_waiter(const struct profile *profile, uint32_t stack)
{
    uint32_t waiter = 0;

    for (; stack; stack = profile->stacks.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->stacks.items[stack].frame];

        if (strcmp(profile_frame_name(profile, frame), PROFILE_WOKEN_BY) == 0)
            waiter = stack;
    }
    return waiter;
}

struct profile *profile_hide_others_wakers(const struct profile *profile)
{
    struct profile *result = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;
        bool is_others =
            profile_labels_hold(profile, total.labels, PROFILE_WAKER_KEY, PROFILE_OTHER_USER, 0);
        uint32_t waiter = is_others ? find_waiter(profile, total.stack) : 0;

        total.stack = waiter ?: total.stack;
        total = profile_copy_total(&copier, total);
        if (waiter)
            total.stack = profile_add_marker(result, total.stack, PROFILE_OUTSIDE);
        profile_add_total(result, total);
    }
    return profile_seal(result);
}
