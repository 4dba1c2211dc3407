#include "lib/profile/profile.h"

#include "lib/base/text.h"

struct profile *profile_retain(struct profile *profile)
{
    atomic_fetch_add(&profile->references, 1);
    return profile;
}

void profile_release(struct profile *profile)
{
    if (!profile || atomic_fetch_sub(&profile->references, 1) > 1)
        return;

    struct table *tables[] = PROFILE_TABLES(profile);

    string_table_deinit(&profile->strings);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        table_deinit(tables[i]);
    free(profile);
}

const struct profile_label *profile_find_label(const struct profile *profile, uint32_t labels,
                                               const char *key)
{
    const struct profile_label *found = NULL;

    while (labels && !(found && found->text)) {
        const struct profile_label *label = &profile->labels.items[labels];

        if ((!found || label->text) && strcmp(profile_string(profile, label->key), key) == 0)
            found = label;
        labels = label->parent;
    }
    return found;
}

uint32_t profile_find_text(const struct profile *profile, uint32_t labels, const char *key)
{
    const struct profile_label *label = profile_find_label(profile, labels, key);

    return label ? label->text : 0;
}

bool profile_labels_hold(const struct profile *profile, uint32_t labels, const char *key,
                         const char *text, uint32_t number)
{
    for (; labels; labels = profile->labels.items[labels].parent) {
        const struct profile_label *label = &profile->labels.items[labels];

        if (label->number == number && !label->text == !text &&
            strcmp(profile_string(profile, label->key), key) == 0 &&
            (!text || strcmp(profile_string(profile, label->text), text) == 0))
            return true;
    }
    return false;
}

uint32_t profile_find_stream(const struct profile *profile, const char *type)
{
    for (uint32_t i = 1; i < profile->streams.count; i++) {
        if (text_equals_loosely(profile_string(profile, profile->streams.items[i].type), type))
            return i;
    }
    return 0;
}
