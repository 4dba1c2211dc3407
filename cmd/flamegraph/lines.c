#include "cmd/flamegraph/lines.h"

#include "lib/base/text.h"
#include "lib/profile/builder.h"
#include "lib/profile/copier.h"

bool lines_are_in(const struct profile *profile)
{
    profile_for_each(&profile->symbols, symbol) {
        if (symbol->line)
            return true;
    }
    return false;
}

static uint32_t add_name(struct profile *result, const struct profile *profile,
                         const struct profile_symbol *symbol)
{
    const char *name = profile_string(profile, symbol->name);
    if (!symbol->line)
        return profile_add_string(result, name);

    AUTO_FREE char *with_line = memory_format(
        "%s %s:%u", name, text_base_name(profile_string(profile, symbol->file)), symbol->line);
    return profile_add_string(result, with_line);
}

/* Returns the result's index for each of the profile's symbols, for the caller to free. */
static uint32_t *add_symbols(struct profile *result, const struct profile *profile)
{
    uint32_t *copies = NEW_ARRAY(uint32_t, profile->symbols.count);

    profile_for_each(&profile->symbols, symbol) {
        struct profile_symbol copy = {
            .caller = copies[symbol->caller],
            .name = add_name(result, profile, symbol),
            .file = profile_add_string(result, profile_string(profile, symbol->file)),
            .line = symbol->line,
        };

        copies[symbol - profile->symbols.items] = profile_add_symbol(result, copy);
    }
    return copies;
}

struct profile *lines_add_to_names(const struct profile *profile)
{
    struct profile *result = profile_create();
    AUTO_FREE uint32_t *symbols = add_symbols(result, profile);
    AUTO_COPIER struct profile_copier copier;

    result->entry_limit = SIZE_MAX;
    profile_copier_init(&copier, result, profile);
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        uint32_t copy = profile_copy_frame(&copier, i);
        struct profile_frame frame = result->frames.items[copy];

        frame.symbol = symbols[profile->frames.items[i].symbol];
        profile_copier_replace_frame(&copier, i, profile_add_frame(result, frame));
    }
    profile_copy_totals(&copier, NULL);
    return profile_seal(result);
}
