#include "cmd/flamegraph/combine.h"

#include "lib/base/log.h"
#include "lib/base/text.h"
#include "lib/format/common/amount.h"
#include "lib/format/common/limits.h"
#include "lib/profile/builder.h"
#include "lib/profile/derived/fuse.h"
#include "lib/profile/derived/types.h"
#include "lib/profile/summary.h"

static const char *type_at(const struct profile *profile, uint32_t stream)
{
    return profile_string(profile, profile->streams.items[stream].type);
}

static const char *unit_at(const struct profile *profile, uint32_t stream)
{
    return profile_string(profile, profile->streams.items[stream].unit);
}

static bool has_unit(const struct source *source, const char *unit)
{
    return strcmp(unit_at(source->profile, 1), unit) == 0;
}

/* Its own type and unit, except that if any file has fractions, every count gets room for them. */
static struct fuse_target target_of(const struct source_list *sources, const struct source *source)
{
    struct fuse_target target = {type_at(source->profile, 1), unit_at(source->profile, 1), 1};

    vector_for_each(sources, other) {
        if (has_unit(source, PROFILE_UNIT_COUNT) && has_unit(other, AMOUNT_UNIT_FINE_COUNT))
            return (struct fuse_target){target.type, AMOUNT_UNIT_FINE_COUNT, AMOUNT_FINE_SCALE};
    }
    return target;
}

static int add_source(struct profile *result, const struct source *source, struct fuse_target as,
                      uint64_t *sum)
{
    struct profile_summary summary = {0};

    profile_summarize(source->profile, 1, &summary);
    if (summary.value > (INPUT_TOTAL_LIMIT - *sum) / as.scale)
        return log_error(-ERANGE, "cannot add %s: " INPUT_TOTAL_TOO_HIGH, source->path);

    *sum += summary.value * as.scale;
    result->entry_limit = INPUT_ENTRY_LIMIT;
    profile_fuse(result, source->profile, as);
    if (profile_is_full(result))
        return log_error(-E2BIG, "cannot add %s: with the others, " INPUT_TOO_VARIED, source->path);
    return 0;
}

/* Folded text does not say what it measures, so a file that does is the one to match. */
static const struct source *choose_model(const struct source_list *sources)
{
    vector_for_each(sources, source) {
        if (!source->is_folded)
            return source;
    }
    return &sources->items[0];
}

static int refuse_unlike(const struct source *source, const struct source *model, const char *verb)
{
    const char *remedy = source->is_folded
                             ? "give the unit of the folded text with --unit"
                             : "choose a sample type with --column, or use 'flamegraph fuse'";

    return log_error(-EINVAL, "cannot %s %s (%s in %s) with %s (%s in %s); %s", verb, source->path,
                     type_at(source->profile, 1), unit_at(source->profile, 1), model->path,
                     type_at(model->profile, 1), unit_at(model->profile, 1), remedy);
}

int combine_make_alike(struct source_list *sources, const char *verb)
{
    const struct source *model = choose_model(sources);
    struct fuse_target wanted = target_of(sources, model);
    AUTO_FREE char *type = memory_copy_string(wanted.type);
    AUTO_FREE char *unit = memory_copy_string(wanted.unit);

    vector_for_each(sources, source) {
        struct fuse_target own = target_of(sources, source);
        uint64_t sum = 0;

        if (strcmp(own.unit, unit) != 0 ||
            (!source->is_folded && !profile_type_equals(own.type, type)))
            return refuse_unlike(source, model, verb);
        if (own.scale == 1 && strcmp(own.type, type) == 0)
            continue;

        AUTO_PROFILE struct profile *converted = profile_create();
        if (add_source(converted, source, (struct fuse_target){type, unit, own.scale}, &sum))
            return -ERANGE;
        source_replace(source, profile_seal(TAKE(converted)));
    }
    return 0;
}

struct profile *combine_merge(struct source_list *sources)
{
    if (sources->count == 1)
        return profile_retain(sources->items[0].profile);
    if (combine_make_alike(sources, "merge"))
        return NULL;

    AUTO_PROFILE struct profile *result = profile_create();
    uint64_t sum = 0;
    vector_for_each(sources, source) {
        if (add_source(result, source, target_of(sources, source), &sum))
            return NULL;
    }
    return profile_seal(TAKE(result));
}

/* Folded text is named after its file: "step.offcpu.folded" and "offcpu.txt" are both offcpu. */
static char *name_after_file(const char *path)
{
    static const char *const extensions[] = {".gz", ".zst", ".folded", ".collapsed", ".txt"};
    char *name = memory_copy_string(text_base_name(path));

    for (size_t i = 0; i < ARRAY_SIZE(extensions); i++) {
        if (text_ends_with(name, extensions[i]) && strlen(name) > strlen(extensions[i]))
            name[strlen(name) - strlen(extensions[i])] = '\0';
    }

    const char *last = strrchr(name, '.');
    if (last && amount_is_time(profile_type_unit(last + 1)))
        memmove(name, last + 1, strlen(last));
    return name;
}

struct profile *combine_fuse(struct source_list *sources)
{
    AUTO_PROFILE struct profile *result = profile_create();
    uint64_t sum = 0;

    vector_for_each(sources, source) {
        AUTO_FREE char *name = source->is_folded ? name_after_file(source->path) : NULL;
        struct fuse_target target = target_of(sources, source);

        target.type = name ? name : target.type;
        if (add_source(result, source, target, &sum))
            return NULL;
    }

    if (profile_find_other_unit(result))
        log_message("%s and %s cannot be added, so only an HTML page can contain both, and it "
                    "shows one at a time; --unit sets the unit of folded text",
                    unit_at(result, 1), profile_find_other_unit(result));
    else if (profile_find_mixed_level(result))
        log_message("%s is an amount at one moment and cannot be added to another type, so only an "
                    "HTML page can contain both, and it shows one at a time",
                    profile_find_mixed_level(result));
    return profile_seal(TAKE(result));
}
