#include "lib/profile/shares/costs.h"

#include "lib/profile/builder.h"

/* Each is there twice while it is copied. Few stacks are in a hash index, but all the rest are. */
#define BYTES_PER_STACK 28
#define BYTES_PER_OTHER_ENTRY 150
#define COPIES_OF_TEXT 4

/* By index, first how many references an item has, and then what each of those pays. */
struct prices {
    float *strings;
    float *modules;
    float *symbols;
    float *frames;
    float *stacks;
    float *labels;
};

uint32_t *profile_stack_depths(const struct profile *profile)
{
    uint32_t *depths = NEW_ARRAY(uint32_t, profile->stacks.count);

    for (size_t i = 1; i < profile->stacks.count; i++)
        depths[i] = depths[profile->stacks.items[i].parent] + 1;
    return depths;
}

size_t profile_weight(const struct profile *profile)
{
    AUTO_FREE uint32_t *depths = profile_stack_depths(profile);
    size_t frames = 0;

    profile_for_each(&profile->totals, total)
        frames += depths[total->stack];
    return profile_entries(profile) + frames / COSTS_FRAMES_PER_ENTRY;
}

size_t profile_working_size(const struct profile *profile)
{
    size_t others = profile->totals.count + profile->symbols.count + profile->frames.count +
                    profile->labels.count + profile->strings.offsets.count / 2;

    return profile->stacks.count * BYTES_PER_STACK + others * BYTES_PER_OTHER_ENTRY +
           profile->strings.bytes.count * COPIES_OF_TEXT;
}

/* A parent comes before its child, so going backwards sees all of an item's references first. */
#define for_each_used_backwards(table, references, item) \
    for (__auto_type(item) = (table)->items + (table)->count; --(item) > (table)->items;) \
        if ((references)[(item) - (table)->items] > 0)

static void count_references(const struct profile *profile, const struct prices *counts)
{
    profile_for_each(&profile->totals, total) {
        counts->stacks[total->stack]++;
        counts->labels[total->labels]++;
    }
    for_each_used_backwards(&profile->labels, counts->labels, label)
    {
        counts->labels[label->parent]++;
        counts->strings[label->key]++;
        counts->strings[label->text]++;
    }
    for_each_used_backwards(&profile->stacks, counts->stacks, stack)
    {
        counts->stacks[stack->parent]++;
        counts->frames[stack->frame]++;
    }
    for_each_used_backwards(&profile->frames, counts->frames, frame)
    {
        counts->modules[frame->module]++;
        counts->symbols[frame->symbol]++;
    }
    for_each_used_backwards(&profile->symbols, counts->symbols, symbol)
    {
        counts->symbols[symbol->caller]++;
        counts->strings[symbol->name]++;
        counts->strings[symbol->system_name]++;
        counts->strings[symbol->file]++;
    }
    for_each_used_backwards(&profile->modules, counts->modules, module)
    {
        counts->strings[module->path]++;
        counts->strings[module->build_id]++;
    }
}

/* Replaces each count of references with the item's cost divided by it. */
#define set_prices(table, prices, item, cost) \
    do { \
        (prices)[0] = 0; \
        profile_for_each(table, item) { \
            float *price = &(prices)[(item) - (table)->items]; \
            *price = *price > 0 ? (cost) / *price : 0; \
        } \
    } while (0)

static void divide_costs(const struct profile *profile, const struct prices *prices)
{
    float *strings = prices->strings;

    strings[0] = 0;
    for (uint32_t i = 1; i < profile->strings.offsets.count; i++) {
        float cost = (float)(strlen(profile_string(profile, i)) + 1) / PROFILE_BYTES_PER_ENTRY;

        strings[i] = strings[i] > 0 ? cost / strings[i] : 0;
    }

    set_prices(&profile->modules, prices->modules, module,
               strings[module->path] + strings[module->build_id]);
    set_prices(&profile->symbols, prices->symbols, symbol,
               1 + prices->symbols[symbol->caller] + strings[symbol->name] +
                   strings[symbol->system_name] + strings[symbol->file]);
    set_prices(&profile->frames, prices->frames, frame,
               1 + prices->modules[frame->module] + prices->symbols[frame->symbol]);
    set_prices(&profile->stacks, prices->stacks, stack,
               1 + prices->stacks[stack->parent] + prices->frames[stack->frame]);
    set_prices(&profile->labels, prices->labels, label,
               1 + prices->labels[label->parent] + strings[label->key] + strings[label->text]);
}

float *profile_total_costs(const struct profile *profile)
{
    AUTO_FREE float *strings = NEW_ARRAY(float, profile->strings.offsets.count);
    AUTO_FREE float *modules = NEW_ARRAY(float, profile->modules.count);
    AUTO_FREE float *symbols = NEW_ARRAY(float, profile->symbols.count);
    AUTO_FREE float *frames = NEW_ARRAY(float, profile->frames.count);
    AUTO_FREE float *stacks = NEW_ARRAY(float, profile->stacks.count);
    AUTO_FREE float *labels = NEW_ARRAY(float, profile->labels.count);
    AUTO_FREE uint32_t *depths = profile_stack_depths(profile);
    struct prices prices = {strings, modules, symbols, frames, stacks, labels};
    float *costs = NEW_ARRAY(float, profile->totals.count);

    count_references(profile, &prices);
    divide_costs(profile, &prices);
    profile_for_each(&profile->totals, total)
        costs[total - profile->totals.items] = 1 + stacks[total->stack] + labels[total->labels] +
                                               (float)depths[total->stack] / COSTS_FRAMES_PER_ENTRY;
    return costs;
}
