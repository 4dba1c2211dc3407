#include "lib/profile/derived/owner.h"

#include "lib/base/input/units.h"
#include "lib/profile/builder.h"
#include "lib/profile/causes.h"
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

/* Copies labels that have another user's service as `by`, without its name. */
static uint32_t hide_rival(struct profile *result, const struct profile *profile, uint32_t labels)
{
    AUTO_VECTOR struct number_list links = {0};
    uint32_t copy = 0;

    for (; labels; labels = profile->labels.items[labels].parent)
        vector_push(&links, labels);

    while (links.count > 0) {
        struct profile_label label = profile->labels.items[links.items[--links.count]];
        const char *key = profile_string(profile, label.key);

        if (strcmp(key, PROFILE_BY_KEY) == 0)
            copy = profile_add_label(result, copy, key, PROFILE_OUTSIDE);
        else if (!label.text)
            copy = profile_add_number_label(result, copy, key, label.number);
        else if (strcmp(key, PROFILE_RIVAL_KEY) != 0)
            copy = profile_add_label(result, copy, key, profile_string(profile, label.text));
    }
    return copy;
}

struct profile *profile_hide_other_users(const struct profile *profile)
{
    struct profile *result = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;
        bool is_others =
            profile_labels_hold(profile, total.labels, PROFILE_WAKER_KEY, PROFILE_OTHER_USER, 0);
        uint32_t waiter = is_others ? find_waiter(profile, total.stack) : 0;
        bool has_others_rival =
            profile_labels_hold(profile, total.labels, PROFILE_RIVAL_KEY, PROFILE_OTHER_USER, 0);

        /* The name must not be copied at all, since an unused string can still be read. */
        total.stack = waiter ?: total.stack;
        total.labels = has_others_rival ? 0 : total.labels;
        total = profile_copy_total(&copier, total);
        if (has_others_rival)
            total.labels = hide_rival(result, profile, original->labels);
        if (waiter)
            total.stack = profile_add_marker(result, total.stack, PROFILE_OUTSIDE);
        profile_add_total(result, total);
    }
    return profile_seal(result);
}
