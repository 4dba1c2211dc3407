#include "cmd/flamegraph/align.h"

#include "cmd/flamegraph/unfold.h"
#include "lib/base/text.h"
#include "lib/profile/builder.h"
#include "lib/profile/causes.h"
#include "lib/profile/derived/merge.h"
#include "lib/profile/derived/relabel.h"

/* In a profile of a whole host, many small programs come and go, and none is another renamed. */
#define LEAST_SHARE_OF_RENAMED 0.25

enum side {
    BASE,
    LATER,
    SIDE_COUNT,
};

struct amounts {
    double on[SIDE_COUNT];
};

/* What each side spends under each name. */
struct ledger {
    struct string_table names;
    VECTOR(struct amounts) amounts;
    struct amounts whole;
};

static void ledger_deinit(struct ledger *ledger)
{
    string_table_deinit(&ledger->names);
    vector_deinit(&ledger->amounts);
}

static void ledger_add(struct ledger *ledger, enum side side, const char *name, uint64_t value)
{
    uint32_t index = string_table_intern(&ledger->names, name);

    while (ledger->amounts.count <= index)
        vector_push(&ledger->amounts, (struct amounts){0});
    ledger->amounts.items[index].on[side] += (double)value;
    ledger->whole.on[side] += (double)value;
}

static void remove_unless_shared(struct source_list *sources, const char *key)
{
    bool is_shared = true;

    vector_for_each(sources, source)
        is_shared &= source->profile->totals.count == 1 || profile_has_label(source->profile, key);

    vector_for_each(sources, source) {
        if (!is_shared && profile_has_label(source->profile, key))
            source_replace(source, profile_relabel(source->profile, (struct label_edit){key}));
    }
}

void align_for_fusing(struct source_list *sources)
{
    remove_unless_shared(sources, "comm");
}

/* The name of the file in `other` that has this module's build id, if that name is different. */
static const char *find_new_file_name(const struct profile *profile, uint32_t index,
                                      const struct profile *other)
{
    const struct profile_module *module = &profile->modules.items[index];
    const char *name = text_base_name(profile_string(profile, module->path));
    const char *build_id = profile_string(profile, module->build_id);
    const char *found = NULL;

    profile_for_each(&other->modules, candidate) {
        if (!*build_id || strcmp(profile_string(other, candidate->build_id), build_id) != 0)
            continue;

        found = text_base_name(profile_string(other, candidate->path));
        if (strcmp(found, name) == 0)
            return NULL;
    }
    return found;
}

static void rename_frame(struct profile_copier *copier, uint32_t index, const char *new_file)
{
    const struct profile *base = copier->source;
    const struct profile_frame *original = &base->frames.items[index];
    const char *name = profile_frame_name(base, original);
    const char *file =
        text_base_name(profile_string(base, base->modules.items[original->module].path));
    if (!text_starts_with(name, file) || !text_starts_with(name + strlen(file), "+0x"))
        return;

    struct profile *result = copier->target;
    AUTO_FREE char *new_name = memory_format("%s%s", new_file, name + strlen(file));
    uint32_t copy = profile_copy_frame(copier, index);
    struct profile_frame frame = result->frames.items[copy];

    frame.symbol = profile_add_symbol(
        result, (struct profile_symbol){.name = profile_add_string(result, new_name)});
    profile_copier_replace_frame(copier, index, profile_add_frame(result, frame));
}

/* Code with no symbol is called "FILE+0xOFFSET". In a copy of that file, it is the same code. */
static void follow_renamed_files(struct source *base, const struct profile *later)
{
    const struct profile *profile = base->profile;
    AUTO_FREE const char **new_files = NEW_ARRAY(const char *, profile->modules.count);
    bool has_any = false;

    for (uint32_t i = 1; i < profile->modules.count; i++)
        has_any |= (new_files[i] = find_new_file_name(profile, i, later)) != NULL;
    if (!has_any)
        return;

    struct profile *result = profile_create();
    AUTO_COPIER struct profile_copier copier;

    result->entry_limit = SIZE_MAX;
    profile_copier_init(&copier, result, profile);
    for (uint32_t i = 1; i < profile->frames.count; i++) {
        if (new_files[profile->frames.items[i].module])
            rename_frame(&copier, i, new_files[profile->frames.items[i].module]);
    }
    profile_copy_totals(&copier, NULL);
    source_replace(base, profile_seal(result));
}

static const char *owner_of(const struct profile *profile, const struct profile_total *total,
                            const char *key)
{
    return profile_string(profile, profile_find_text(profile, total->labels, key));
}

/* The busiest name that only this side has, or NULL. */
static const char *find_unmatched(const struct ledger *owners, enum side side)
{
    double most = LEAST_SHARE_OF_RENAMED * owners->whole.on[side];
    const char *found = NULL;

    for (uint32_t i = 1; i < owners->amounts.count; i++) {
        const struct amounts *amounts = &owners->amounts.items[i];

        if (amounts->on[!side] == 0 && amounts->on[side] > most) {
            most = amounts->on[side];
            found = string_table_get(&owners->names, i);
        }
    }
    return found;
}

/* Whether either spends most of its time in functions that the other runs too. */
static bool run_the_same_code(const struct profile *const *sides, const char *key,
                              const char *const *owners)
{
    CLEANUP(ledger_deinit) struct ledger leaves = {0};
    struct amounts shared = {0};

    string_table_init(&leaves.names);
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        const struct profile *profile = sides[side];

        profile_for_each(&profile->totals, total) {
            const struct profile_frame *leaf =
                &profile->frames.items[profile->stacks.items[total->stack].frame];

            if (strcmp(owner_of(profile, total, key), owners[side]) == 0)
                ledger_add(&leaves, side, profile_frame_name(profile, leaf), total->value);
        }
    }

    vector_for_each(&leaves.amounts, leaf) {
        shared.on[BASE] += leaf->on[LATER] > 0 ? leaf->on[BASE] : 0;
        shared.on[LATER] += leaf->on[BASE] > 0 ? leaf->on[LATER] : 0;
    }
    return 2 * shared.on[BASE] > leaves.whole.on[BASE] ||
           2 * shared.on[LATER] > leaves.whole.on[LATER];
}

/* Returns the base with a renamed program's new name as its value of `key`, or NULL. */
static struct profile *follow_renamed_program(const struct profile *const *sides, const char *key,
                                              struct buffer *remarks)
{
    CLEANUP(ledger_deinit) struct ledger ledger = {0};

    string_table_init(&ledger.names);
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        profile_for_each(&sides[side]->totals, total)
            ledger_add(&ledger, side, owner_of(sides[side], total, key), total->value);
    }

    const char *owners[SIDE_COUNT] = {find_unmatched(&ledger, BASE),
                                      find_unmatched(&ledger, LATER)};
    if (!owners[BASE] || !owners[LATER] || !run_the_same_code(sides, key, owners))
        return NULL;

    AUTO_BUFFER struct buffer remark = {0};
    AUTO_FREE char *words = memory_format(
        "the base's %.200s is shown as %.200s, because the two run the same functions",
        owners[BASE], owners[LATER]);

    /* A process, its service and its main thread usually have one name. */
    buffer_append_printable(&remark, words);
    if (!strstr(buffer_text(remarks), buffer_text(&remark)))
        buffer_format(remarks, "%s\n", buffer_text(&remark));
    return profile_relabel(sides[BASE], (struct label_edit){key, owners[BASE], owners[LATER]});
}

/* Nothing says whether the roots of folded text are processes, unless one was renamed. */
static void follow_renamed_root(struct source *base, struct source *later, struct buffer *remarks)
{
    AUTO_PROFILE struct profile *lifted_base = unfold_roots(base->profile);
    AUTO_PROFILE struct profile *lifted_later = unfold_roots(later->profile);
    struct profile *renamed = follow_renamed_program(
        (const struct profile *[]){lifted_base, lifted_later}, "comm", remarks);

    if (renamed) {
        source_replace(base, renamed);
        source_replace(later, TAKE(lifted_later));
    }
}

void align_for_comparing(struct source_list *sides, struct buffer *remarks)
{
    static const char *const program_keys[] = {"comm", "service", "thread"};
    struct source *base = &sides->items[BASE];
    struct source *later = &sides->items[LATER];

    if (base->is_folded && later->is_folded) {
        follow_renamed_root(base, later, remarks);
        return;
    }

    follow_renamed_files(base, later->profile);
    remove_unless_shared(sides, "state");
    remove_unless_shared(sides, PROFILE_CAUSE_KEY);
    for (size_t i = 0; i < ARRAY_SIZE(program_keys); i++) {
        remove_unless_shared(sides, program_keys[i]);

        struct profile *renamed = follow_renamed_program(
            (const struct profile *[]){base->profile, later->profile}, program_keys[i], remarks);
        if (renamed)
            source_replace(base, renamed);
    }
}
