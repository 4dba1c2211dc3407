#include "lib/profile/derived/relabel.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"

static uint32_t edit_label(struct profile *result, uint32_t parent, const struct profile *profile,
                           const struct profile_label *label, struct label_edit edit)
{
    const char *key = profile_string(profile, label->key);
    const char *text = profile_string(profile, label->text);

    if (strcmp(key, edit.key) == 0 && (!edit.from || strcmp(text, edit.from) == 0))
        return profile_add_label(result, parent, key, edit.to);
    return label->text ? profile_add_label(result, parent, key, text)
                       : profile_add_number_label(result, parent, key, label->number);
}

struct profile *profile_relabel(const struct profile *profile, struct label_edit edit)
{
    struct profile *result = profile_create_like(profile);
    AUTO_FREE uint32_t *labels = NEW_ARRAY(uint32_t, profile->labels.count);
    AUTO_COPIER struct profile_copier copier;

    profile_for_each(&profile->labels, label)
        labels[label - profile->labels.items] =
            edit_label(result, labels[label->parent], profile, label, edit);

    profile_copier_init(&copier, result, profile);
    profile_for_each(&profile->totals, original) {
        struct profile_total total = *original;

        total.stack = profile_copy_stack(&copier, total.stack);
        total.labels = labels[total.labels];
        profile_add_total(result, total);
    }
    return profile_seal(result);
}

bool profile_has_label(const struct profile *profile, const char *key)
{
    profile_for_each(&profile->totals, total) {
        if (profile_find_label(profile, total->labels, key))
            return true;
    }
    return false;
}
