#include "lib/profile/derived/narrow.h"

#include "lib/profile/builder.h"
#include "lib/profile/copier.h"
#include "lib/profile/derived/types.h"

enum {
    MATCHES_FOCUS = 1,
    MATCHES_IGNORE = 2,
    HAS_BEEN_TRIED = 4,
};

struct matcher {
    const struct profile *profile;
    const regex_t *focus;
    const regex_t *ignore;
    /* By string. */
    uint8_t *matches;
};

/* `keeps` has an entry for each total. */
static struct profile *copy_kept(const struct profile *profile, const bool *keeps)
{
    struct profile *result = profile_create_like(profile);
    AUTO_COPIER struct profile_copier copier;

    profile_copier_init(&copier, result, profile);
    for (size_t i = 1; i < profile->totals.count; i++) {
        if (keeps[i])
            profile_add_total(result, profile_copy_total(&copier, profile->totals.items[i]));
    }
    return profile_seal(result);
}

static uint8_t match_name(struct matcher *matcher, uint32_t name)
{
    const char *text = profile_string(matcher->profile, name);
    uint8_t *matches = &matcher->matches[name];

    if (*matches)
        return *matches;

    *matches = HAS_BEEN_TRIED;
    if (matcher->focus && regexec(matcher->focus, text, 0, NULL, 0) == 0)
        *matches |= MATCHES_FOCUS;
    if (matcher->ignore && regexec(matcher->ignore, text, 0, NULL, 0) == 0)
        *matches |= MATCHES_IGNORE;
    return *matches;
}

struct profile *profile_focus(const struct profile *profile, const regex_t *focus,
                              const regex_t *ignore)
{
    AUTO_FREE uint8_t *by_string = NEW_ARRAY(uint8_t, profile->strings.offsets.count);
    AUTO_FREE uint8_t *by_symbol = NEW_ARRAY(uint8_t, profile->symbols.count);
    AUTO_FREE uint8_t *by_stack = NEW_ARRAY(uint8_t, profile->stacks.count);
    AUTO_FREE bool *keeps = NEW_ARRAY(bool, profile->totals.count);
    struct matcher matcher = {profile, focus, ignore, by_string};

    profile_for_each(&profile->symbols, symbol)
        by_symbol[symbol - profile->symbols.items] =
            by_symbol[symbol->caller] | match_name(&matcher, symbol->name);
    profile_for_each(&profile->stacks, stack)
        by_stack[stack - profile->stacks.items] =
            by_stack[stack->parent] | by_symbol[profile->frames.items[stack->frame].symbol];

    profile_for_each(&profile->totals, total) {
        const struct profile_label *comm = profile_find_label(profile, total->labels, "comm");
        uint8_t matches = by_stack[total->stack] | (comm ? match_name(&matcher, comm->text) : 0);

        keeps[total - profile->totals.items] =
            (!focus || (matches & MATCHES_FOCUS)) && !(matches & MATCHES_IGNORE);
    }
    return copy_kept(profile, keeps);
}

struct profile *profile_without_idle_kernel(const struct profile *profile)
{
    AUTO_FREE bool *keeps = NEW_ARRAY(bool, profile->totals.count);

    profile_for_each(&profile->totals, total) {
        const char *type = profile_string(profile, profile->streams.items[total->stream].type);
        const struct profile_label *service = profile_find_label(profile, total->labels, "service");

        keeps[total - profile->totals.items] =
            !profile_type_is_waiting(type) || !service ||
            strcmp(profile_string(profile, service->text), "kernel") != 0;
    }
    return copy_kept(profile, keeps);
}
